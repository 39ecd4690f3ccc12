// What the GEMV and GEMM kernels for integer weights share: the kinds of format that they can read,
// and the epilogue that makes a tile's exact int32 sums into floats. With one scale for each row of
// weights and one for each row of activations, that is the only floating-point work in the whole
// product:
//
//   out = sum x (weight scale x activation scale) + bias + addend
#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/table.h"

namespace sedum {

// Code that reads stored weights has an overload for each of these. A new IntegerFormat that is
// neither does not compile until it has overloads of its own.
template <IntegerFormat Format>
concept SubScaledInt4 = Format.bits == 4 && Format.has_sub_scales;
template <IntegerFormat Format>
concept PlainInt8 = Format.bits == 8 && !Format.has_sub_scales;

// The block of results whose accumulators a GEMM kernel holds in registers.
template <std::size_t Rows, std::size_t Outputs>
struct RegisterTile {
  static constexpr std::size_t kRows = Rows;
  static constexpr std::size_t kOutputs = Outputs;
  static_assert(kRowsPerPack % Rows == 0 && kPanelRows % Outputs == 0 && Outputs % kTileRows == 0);
};

// Prefetches the 16 results that a tile will write in each row. Those cache lines are usually held
// by another core, and fetching them now hides that wait behind the tile's arithmetic.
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
// sums_of(row) gives a row's int32 sums, and `weight_scales` points at those outputs' f32 scales.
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
    // A partial vector is stored by a call of memcpy. This loop is rolled and works on a copy,
    // because such calls in the unrolled code would make the compiler spill `values`.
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
