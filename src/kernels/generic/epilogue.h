// The last step of every integer product: from exact sums to floats.
#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/table.h"

namespace sedum {

// Asks for a tile's 16 outputs in each row. Another core last read those lines, and there is a
// whole tile's time to take them from it.
template <std::size_t Rows>
static SEDUM_INLINE void prefetch_outputs(const Product& product, std::size_t first_row,
                                          std::size_t output) {
  SEDUM_UNROLL
  for (std::size_t row = 0; row < Rows; ++row) {
    const std::size_t index = (first_row + row) * product.stride + output;
    __builtin_prefetch(product.out + index, 1);
    if (product.addend != nullptr) __builtin_prefetch(product.addend + index);
  }
}

// Writes the vector of outputs that starts at `output`, for each of `Rows` rows from `first_row`.
// sums_of(row) gives a row's sums, and `weight_scales` are the outputs' own.
template <typename Isa, std::size_t Rows, typename SumsOf>
static SEDUM_INLINE void write_outputs(const Product& product, const Activations& input,
                                       std::size_t first_row, std::size_t output,
                                       const std::uint8_t* weight_scales, const SumsOf& sums_of) {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  if (output >= product.outputs) return;
  const std::size_t count = product.outputs - output;
  const std::size_t stride = product.stride;
  const std::size_t start = first_row * stride + output;

  const Floats scales = V::load(weight_scales);
  const Floats bias = product.bias != nullptr ? V::load(product.bias + output, count) : Floats{};
  Floats values[Rows];
  SEDUM_UNROLL
  for (std::size_t row = 0; row < Rows; ++row) {
    values[row] = V::fma(V::to_floats(sums_of(row)), scales * input.scales[first_row + row], bias);
  }

  const float* addend = product.addend;
  float* out = product.out + start;
  if (count < V::kLanes) {
    // Kept as a loop over a copy, because calls in the unrolled code would push it out of
    // registers.
    Floats copy[Rows];
    SEDUM_UNROLL
    for (std::size_t row = 0; row < Rows; ++row) copy[row] = values[row];
    _Pragma("GCC unroll 1") for (std::size_t row = 0; row < Rows; ++row) {
      if (addend != nullptr) copy[row] += V::load(addend + start + row * stride, count);
      V::store(out + row * stride, copy[row], count);
    }
    return;
  }
  SEDUM_UNROLL
  for (std::size_t row = 0; row < Rows; ++row) {
    if (addend != nullptr) values[row] += V::load(addend + start + row * stride);
    V::store(out + row * stride, values[row]);
  }
}

}  // namespace sedum
