// Turning one float weight into the bytes of an entry, on all threads and in little memory.
#pragma once

#include <span>
#include <vector>

#include "convert/feedback.h"
#include "format/writer.h"
#include "kernels/table.h"
#include "platform/thread_pool.h"

namespace sedum {

struct Quantiser {
  const Kernels& kernels;
  ThreadPool& pool;

  // Adds the square of each value to its column's sum.
  void add_column_squares(const Tensor& weight, std::span<double> sums) const;

  struct Target {
    Encoding encoding;
    std::span<const float> smoothing;
    const InputDirections& inputs;
    bool residual = false;  // Write what `encoding` leaves over, as kInt4Rows.
  };
  Status encode(const Tensor& weight, const Target& target, const ModelWriter::Sink& sink) const;

  // The most memory that either of these takes for a weight of this shape.
  std::size_t working_bytes(std::size_t rows, std::size_t columns) const;
};

}  // namespace sedum
