// Writing a weight without changing any of its values.
#pragma once

#include "checkpoint/source_weights.h"
#include "format/writer.h"
#include "platform/thread_pool.h"

namespace sedum {

// How many rows are passed to the sink at a time.
inline constexpr std::size_t kKeptBatchRows = 16 * kTileRows;

// Floats keep their type, and blocks become tiles if they are multiplied by. Any other weight, and
// blocks unless `keeps_blocks`, become f32.
Encoding kept_encoding(const SourceWeight& weight, const WeightSpec& weight_spec,
                       bool keeps_blocks);

// Calls write_row(row, unit) on all threads, with the tile or row that it belongs in, as zeros.
Status write_by_rows(const Tensor& shape, Encoding encoding, ThreadPool& pool,
                     const ModelWriter::Sink& sink,
                     const std::function<void(std::size_t row, std::uint8_t* unit)>& write_row);

Status write_kept(const SourceWeight& weight, Encoding encoding, ThreadPool& pool,
                  const ModelWriter::Sink& sink);

}  // namespace sedum
