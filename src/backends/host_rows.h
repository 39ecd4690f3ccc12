// Work that touches a few rows of a large table, and so stays on the host whatever runs the rest.
#pragma once

#include "graph/ops.h"
#include "kernels/table.h"
#include "platform/pager.h"
#include "quant/tensor.h"

namespace sedum {

// How many of the best logits get the head's second plane.
inline constexpr std::size_t kRefinedLogits = 64;

struct HostRows {
  const Kernels& kernels;
  Pager* pager;           // Without one, every row is read where it lies.
  std::uint8_t* fetched;  // Has room for any table's fetched_bytes().

  static std::size_t fetched_bytes(const Tensor& table) {
    return unit_bytes(table.encoding, table.columns) +
           encoded_bytes(Encoding::kInt4Rows, kTileRows, table.columns);
  }

  // The bytes of any part of the file: where they are, or else in `fetched`.
  const std::uint8_t* fetch(Bytes part) const {
    return pager == nullptr ? part.data() : pager->fetch(part, fetched);
  }
  // As restore_row, with the vector kernels.
  void gather(const Tensor& table, std::size_t row, float* out) const;
  // Adds the head's second plane to the logits that could be sampled. `input` is the head's,
  // after its Hadamard transform, and `scratch` is as wide.
  void refine(const Tensor& head, const float* input, float* scratch,
              std::span<float> logits) const;
  void soft_cap(std::span<float> logits, float cap) const;
};

// Pools the rows from `first` on.
void pool_rows(Pooling pooling, const FloatRows& rows, std::size_t first, float* out);

Error weights_unreadable();
// After a step.
Status check_weights_were_read(Pager* pager);

}  // namespace sedum
