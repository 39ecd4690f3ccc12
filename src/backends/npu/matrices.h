// Linear layers, with each weight in the smallest form that the provider takes.
//
// Weights go over with their very codes, so for Sedum's own encodings the input is smoothed and
// transformed inside the net. Where a row can have only one scale, an int4 code times its sub-scale
// is an int8 code, which loses nothing; GGUF's encodings are then rotated and rounded to int8.
#pragma once

#include "backends/accelerator.h"
#include "backends/npu/net.h"

namespace sedum::npu {

// Without its bias.
Wire multiplied(Wire x, const Graph& graph, NodeId layer, const AcceleratorContext& context);

}  // namespace sedum::npu
