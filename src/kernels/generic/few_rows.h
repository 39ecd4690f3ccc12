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
  // A wide tile pushes the activations out of the first-level cache, the more so the further ahead
  // it is fetched. So its lead, in bytes, is short, and they have their own, in groups.
  static constexpr std::size_t kInt4Lead = 5120;
  static constexpr std::size_t kInputLead = 8;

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

  // The stretch that the loops' own prefetches are already past.
  static SEDUM_INLINE void start_stream(const std::uint8_t* weights, std::size_t lead) {
    for (std::size_t offset = 0; offset < lead; offset += kLineBytes) {
      __builtin_prefetch(weights + offset);
    }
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
    start_stream(tile, kInt4Lead);
    for (std::size_t output = 0; output < product.outputs; output += kTileRows) {
      prefetch_outputs<Rows>(product, 0, output);
      const std::uint8_t* sub_scales = tile + kTileScaleBytes;
      const std::uint8_t* codes = tile + tile_codes_offset(kInt4Format, groups);
      Ints totals[kParts][Rows] = {};

      // The processor's own prefetcher loses the stream if reading jumps over the sub-scales.
      for (const std::uint8_t* line = sub_scales; line < codes; line += kLineBytes) {
        Ints unused = V::load_ints(line);
        V::pin(unused);
      }

      for (std::size_t group = 0; group < groups; ++group, codes += tile_group_bytes(kInt4Format)) {
        // One even stride over codes and scales alike. Prefetching each as its own stream, with a
        // jump at every tile, halves the bandwidth on Zen 4.
        SEDUM_UNROLL
        for (std::size_t line = 0; line <= tile_group_bytes(kInt4Format); line += kLineBytes) {
          __builtin_prefetch(tile + group * (tile_group_bytes(kInt4Format) + kTileRows) + line + kInt4Lead);
        }
        const std::size_t later = group + kInputLead;
        __builtin_prefetch(input.codes + (later < groups ? later : later - groups) * kGroupSize);
        const std::uint8_t* inputs = input.codes + group * kGroupSize;

        SEDUM_UNROLL
        for (std::size_t part = 0; part < kParts; ++part) {
          typename V::Narrow sums[Rows];
          SEDUM_UNROLL
          for (std::size_t row = 0; row < Rows; ++row) {
            sums[row] = V::narrow_from(V::splat_quad(input.group_offsets + row * groups + group));
          }
          SEDUM_UNROLL
          for (std::size_t line = 0; line < kQuadsPerGroup / 2; ++line) {
            const Ints packed = V::load_ints(codes + line * kLineBytes + part * V::kBytes);
            const Ints low = packed & 0x0F0F0F0FU;
            const Ints high = V::high_nibbles(packed);
            SEDUM_UNROLL
            for (std::size_t row = 0; row < Rows; ++row) {
              const std::uint8_t* quads = inputs + row * width;
              sums[row] = V::narrow_dot(sums[row], low, V::quad_of(quads, 2 * line));
              sums[row] = V::narrow_dot(sums[row], high, V::quad_of(quads, 2 * line + 1));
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
    start_stream(tile, kPrefetchDistance);
    for (std::size_t output = 0; output < product.outputs; output += kTileRows) {
      prefetch_outputs<Rows>(product, 0, output);
      Ints totals[kParts][Rows];
      for (std::size_t row = 0; row < Rows; ++row) {
        for (auto& part : totals)
          part[row] = V::splat_int(0 - input.totals[row] * V::kSignedDotBias);
      }

      __builtin_prefetch(tile + kPrefetchDistance);
      const std::uint8_t* line = tile + kTileScaleBytes;
      for (std::size_t column = 0; column < width; column += V::kQuadsAtOnce * kQuad) {
        SEDUM_UNROLL
        for (std::size_t quad = 0; quad < V::kQuadsAtOnce; ++quad, line += kLineBytes) {
          __builtin_prefetch(line + kPrefetchDistance);
          SEDUM_UNROLL
          for (std::size_t part = 0; part < kParts; ++part) {
            const Ints weights = V::load_ints(line + part * V::kBytes);
            SEDUM_UNROLL
            for (std::size_t row = 0; row < Rows; ++row) {
              const auto inputs = V::quad_of(input.codes + row * width + column, quad);
              totals[part][row] = V::signed_dot(totals[part][row], weights, inputs);
            }
          }
        }
      }
      write_tile(product, input, output, tile, totals);
      tile = line;
    }
  }
};

}  // namespace sedum
