// Work that touches a few rows of a large table, and so stays on the host whatever runs the rest.
#pragma once

#include "kernels/table.h"
#include "platform/pager.h"
#include "quant/tensor.h"

namespace sedum {

struct HostRows {
  const Kernels& kernels;
  Pager* pager;           // Without one, every row is read where it lies.
  std::uint8_t* fetched;  // Has room for any table's fetched_bytes().

  static std::size_t fetched_bytes(const Tensor& table) {
    return unit_bytes(table.encoding, table.columns) +
           encoded_bytes(Encoding::kInt4Rows, kTileRows, table.columns);
  }

  // As restore_row, with the vector kernels.
  void gather(const Tensor& table, std::size_t row, float* out) const;
  // Adds the head's second plane to the logits that could be sampled. `rotated` is the head's
  // input, and `scratch` is as wide.
  void refine(const Tensor& head, const float* rotated, float* scratch,
              std::span<float> logits) const;
  void soft_cap(std::span<float> logits, float cap) const;
};

// After a step.
Status check_weights_were_read(Pager* pager);

}  // namespace sedum
