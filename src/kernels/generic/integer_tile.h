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

// Code that reads stored weights has an overload for each of these.
template <IntegerFormat Format>
concept SubScaled = Format.sub_scale_bits > 0;
template <IntegerFormat Format>
concept PlainInt8 = Format.bits == 8 && Format.sub_scale_bits == 0;

// One group of a stored tile, from the output that starts a vector.
template <typename Isa, IntegerFormat Format>
  requires SubScaled<Format>
struct StoredGroup {
  using V = Vectors<Isa>;
  using Ints = typename V::Ints;
  static constexpr std::uint32_t kBias = -Format.least_code;

  static SEDUM_INLINE Ints sub_scales(const std::uint8_t* tile, std::size_t group,
                                      std::size_t vector) {
    const Ints bytes =
        V::load_int8(tile + tile_sub_scales_offset(Format, group) + vector * V::kLanes);
    if constexpr (Format.sub_scale_bits == 8) return bytes;
    return (bytes >> static_cast<std::uint32_t>(group % 2 * 4) & 15U) -
           std::uint32_t{kSubScaleBias};
  }

  // A byte for each code plus kBias, shifted left by `Shift`. Loops over `quad` must be unrolled.
  template <std::uint32_t Shift = 0>
  static SEDUM_INLINE Ints codes(const std::uint8_t* lines, std::size_t quad) {
    if constexpr (Format.bits == 4) {
      const Ints packed = V::load_ints(lines + quad / 2 * kLineBytes);
      return quad % 2 == 0 ? packed & 0x0F0F0F0FU : V::high_nibbles(packed);
    }
    Ints bytes{};
    std::uint32_t done = 0;
    SEDUM_UNROLL
    for (std::size_t piece = 0; piece < kMaxCodeFields; ++piece) {
      if (done == Format.bits) continue;
      const CodeField field = code_field(Format.bits, quad, done);
      const Ints packed = V::load_ints(lines + field.line * kLineBytes);
      const auto from = static_cast<std::uint32_t>(field.first_bit);
      const std::uint32_t to = done + Shift;
      const std::uint32_t mask = (((1U << field.bits) - 1) << to) * 0x01010101U;
      bytes |= (from >= to ? packed >> (from - to) : packed << (to - from)) & mask;
      done += field.bits;
    }
    return bytes;
  }
};

// How many quads' products, each no larger than this, a set's GroupSums can take in 16 bits. Each
// of its lanes gets two of a quad's four.
static constexpr std::size_t quads_in_16_bits(std::size_t greatest_product) {
  std::size_t quads = kQuadsPerGroup;
  while (2 * quads * greatest_product > 32767) quads /= 2;
  return quads;
}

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
