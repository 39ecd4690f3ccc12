// Products for up to kFewRows rows, as in decoding. They are bound by memory, so each weight is
// read once, in file order, and used from its register.
//
// Activations are plain rows of signed bytes. Nibbles are multiplied as stored, biased; each
// group's sum starts from an offset that takes the bias back out.
#pragma once

#include "kernels/generic/epilogue.h"

namespace sedum {

template <typename Isa>
struct FewRows {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;
  static constexpr std::size_t kParts = V::kParts;

  static void quantize(const float* values, Floats inverse, const Activations& to,
                       std::size_t row) {
    std::uint8_t* codes = to.codes + row * to.groups * kGroupSize;
    std::uint32_t total = 0;
    for (std::size_t group = 0; group < to.groups; ++group) {
      Ints sums{};
      SEDUM_UNROLL
      for (std::size_t offset = 0; offset < kGroupSize; offset += V::kLanes) {
        const std::size_t index = group * kGroupSize + offset;
        const Ints code = V::to_codes(V::load(values + index), inverse);
        V::store_low_bytes(codes + index, code);
        sums += code;
      }
      const std::uint32_t sum = V::sum_of(sums);
      to.group_offsets[row * to.groups + group] = V::narrow_start(0 - sum * kNibbleBias);
      total += sum;
    }
    to.totals[row] = total;
  }

  template <std::size_t Rows>
  static SEDUM_INLINE void write_tile(const Product& product, const Activations& input,
                                      std::size_t output, const std::uint8_t* tile,
                                      const Ints (&totals)[kParts][Rows]) {
    SEDUM_UNROLL
    for (std::size_t part = 0; part < kParts; ++part) {
      write_outputs<Isa, Rows>(product, input, 0, output + part * V::kLanes,
                               tile + part * V::kBytes,
                               [&](std::size_t row) { return totals[part][row]; });
    }
  }

  template <std::size_t Rows>
  static void multiply_int4(const Product& product, const Activations& input) {
    const std::size_t groups = input.groups;
    const std::size_t width = groups * kGroupSize;
    const std::uint8_t* tile = product.weights;
    for (std::size_t output = 0; output < product.outputs; output += kTileRows) {
      const std::uint8_t* sub_scales = tile + kTileScaleBytes;
      const std::uint8_t* codes = tile + int4_codes_offset(groups);
      Ints totals[kParts][Rows] = {};

      for (std::size_t group = 0; group < groups; ++group, codes += kInt4GroupBytes) {
        // One even stride over codes and scales alike. Prefetching each as its own stream, with a
        // jump at every tile, halves the bandwidth on Zen 4.
        SEDUM_UNROLL
        for (std::size_t line = 0; line <= kInt4GroupBytes; line += kLineBytes) {
          __builtin_prefetch(tile + group * (kInt4GroupBytes + kTileRows) + line +
                             kPrefetchDistance);
        }
        const std::uint8_t* inputs = input.codes + group * kGroupSize;

        SEDUM_UNROLL
        for (std::size_t part = 0; part < kParts; ++part) {
          Ints sums[Rows];
          SEDUM_UNROLL
          for (std::size_t row = 0; row < Rows; ++row) {
            sums[row] = V::splat_quad(input.group_offsets + row * groups + group);
          }
          SEDUM_UNROLL
          for (std::size_t line = 0; line < kQuadsPerGroup / 2; ++line) {
            const Ints packed = V::load_ints(codes + line * kLineBytes + part * V::kBytes);
            const Ints low = packed & 0x0F0F0F0FU;
            const Ints high = (packed >> 4) & 0x0F0F0F0FU;
            SEDUM_UNROLL
            for (std::size_t row = 0; row < Rows; ++row) {
              const std::uint8_t* quads = inputs + row * width + line * 2 * kQuad;
              sums[row] = V::narrow_dot(sums[row], low, V::splat_quad(quads));
              sums[row] = V::narrow_dot(sums[row], high, V::splat_quad(quads + kQuad));
            }
          }
          const Ints scales =
              V::narrow_scales(V::load_int8(sub_scales + group * kTileRows + part * V::kLanes));
          SEDUM_UNROLL
          for (std::size_t row = 0; row < Rows; ++row) {
            totals[part][row] += V::widen(sums[row], scales);
          }
        }
      }
      write_tile(product, input, output, tile, totals);
      tile = codes;
    }
  }

  template <std::size_t Rows>
  static void multiply_int8(const Product& product, const Activations& input) {
    const std::size_t width = input.groups * kGroupSize;
    const std::uint8_t* tile = product.weights;
    for (std::size_t output = 0; output < product.outputs; output += kTileRows) {
      Ints totals[kParts][Rows];
      for (std::size_t row = 0; row < Rows; ++row) {
        for (auto& part : totals)
          part[row] = V::splat_int(0 - input.totals[row] * V::kSignedDotBias);
      }

      __builtin_prefetch(tile + kPrefetchDistance);
      const std::uint8_t* line = tile + kTileScaleBytes;
      for (std::size_t column = 0; column < width; column += kQuad, line += kLineBytes) {
        __builtin_prefetch(line + kPrefetchDistance);
        SEDUM_UNROLL
        for (std::size_t part = 0; part < kParts; ++part) {
          const Ints weights = V::load_ints(line + part * V::kBytes);
          SEDUM_UNROLL
          for (std::size_t row = 0; row < Rows; ++row) {
            const Ints inputs = V::splat_quad(input.codes + row * width + column);
            totals[part][row] = V::signed_dot(totals[part][row], weights, inputs);
          }
        }
      }
      write_tile(product, input, output, tile, totals);
      tile = line;
    }
  }
};

}  // namespace sedum
