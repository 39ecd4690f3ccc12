// Weights that quantisation-aware training has left on a 4-bit grid, though they are stored as
// floats: each group of 32 is one step times codes from -8 to 7.
//
// Such a model was trained to do well with just those values. A Hadamard transform would throw them
// away, and so would Q4_0's own rule, which takes the largest weight of a group to be its code -8.
// So the step is searched for, and the weight is stored as Q4_0 with the codes it was trained with.
#pragma once

#include "checkpoint/source_weights.h"
#include "format/writer.h"
#include "platform/thread_pool.h"

namespace sedum {

// It judges by a sample of the rows, and allows for one group in a hundred that is off the grid.
bool lies_on_grid(const SourceWeight& weight);

Encoding grid_encoding(const WeightSpec& weight_spec);
Status write_grid(const SourceWeight& weight, Encoding encoding, ThreadPool& pool,
                  const ModelWriter::Sink& sink);

}  // namespace sedum
