// Integer weights times up to kMaxGemvRows rows of int8 activations: the path of decoding, and of
// checking draft tokens. It is bound by memory bandwidth, so each weight is read once, in file
// order, and is multiplied by every row while it is in a register.
//
// llama.cpp's vec_dot runs along one row of weights and ends with a horizontal sum. Here, as in its
// repacked formats, the file interleaves the rows of a tile. Each lane of an accumulator is then
// one output, four activations are broadcast to all lanes, and no horizontal sum is needed.
//
// Activations are plain rows of signed bytes. An int4 code is stored plus 8 and is multiplied as it
// is stored. Each group's sum starts from -8 x the sum of its activations, which cancels that.
#pragma once

#include "kernels/generic/integer_tile.h"

namespace sedum {

template <typename Isa>
struct IntegerGemv {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;
  // Streaming a wide tile evicts the activations from the L1 cache, and a longer prefetch distance
  // makes that worse. So int4 weights are prefetched a shorter way ahead than other streams, and
  // the activations are prefetched too.
  static constexpr std::size_t kInt4PrefetchBytes = 5120;
  static constexpr std::size_t kInputPrefetchGroups = 8;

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
      const std::uint32_t sum = V::reduce_sum(sums);
      to.group_offsets[row * to.groups + group] = V::encode_group_start(0 - sum * kNibbleBias);
      total += sum;
    }
    to.totals[row] = total;
  }

  // Prefetches the start of the weights, which the loops below never do since they look ahead.
  static SEDUM_INLINE void prefetch_start(const std::uint8_t* weights, std::size_t bytes) {
    for (std::size_t offset = 0; offset < bytes; offset += kLineBytes) {
      __builtin_prefetch(weights + offset);
    }
  }

  template <std::size_t Rows>
  static SEDUM_INLINE void write_tile(const Product& product, const Activations& input,
                                      std::size_t output, const std::uint8_t* tile,
                                      const Ints (&totals)[V::kLineVectors][Rows]) {
    SEDUM_UNROLL
    for (std::size_t vector = 0; vector < V::kLineVectors; ++vector) {
      write_outputs<Isa, Rows>(product, input, 0, output + vector * V::kLanes,
                               tile + vector * V::kBytes,
                               [&](std::size_t row) { return totals[vector][row]; });
    }
  }

  template <std::size_t Rows, IntegerFormat Format>
    requires SubScaledInt4<Format>
  static void multiply(const Product& product, const Activations& input) {
    constexpr std::size_t kGroupBytes = tile_group_bytes(Format);
    const std::size_t groups = input.groups;
    const std::size_t width = groups * kGroupSize;
    const std::uint8_t* tile = product.weights;
    prefetch_start(tile, kInt4PrefetchBytes);
    for (std::size_t output = 0; output < product.outputs; output += kTileRows) {
      prefetch_outputs<Rows>(product, 0, output);
      const std::uint8_t* sub_scales = tile + kTileScaleBytes;
      const std::uint8_t* codes = tile + tile_codes_offset(Format, groups);
      Ints totals[V::kLineVectors][Rows] = {};

      // The hardware prefetcher loses the stream if reads jump over the sub-scales, so touch them.
      for (const std::uint8_t* line = sub_scales; line < codes; line += kLineBytes) {
        Ints touched = V::load_ints(line);
        V::keep_in_register(touched);
      }

      for (std::size_t group = 0; group < groups; ++group, codes += kGroupBytes) {
        // Prefetch codes and sub-scales as one stream with an even stride. Two streams, with a jump
        // at every tile, halve the bandwidth on Zen 4.
        SEDUM_UNROLL
        for (std::size_t line = 0; line <= kGroupBytes; line += kLineBytes) {
          __builtin_prefetch(tile + group * (kGroupBytes + kTileRows) + line + kInt4PrefetchBytes);
        }
        const std::size_t next = group + kInputPrefetchGroups;
        __builtin_prefetch(input.codes + (next < groups ? next : next - groups) * kGroupSize);
        const std::uint8_t* inputs = input.codes + group * kGroupSize;

        SEDUM_UNROLL
        for (std::size_t vector = 0; vector < V::kLineVectors; ++vector) {
          typename V::GroupSums group_sums[Rows];
          SEDUM_UNROLL
          for (std::size_t row = 0; row < Rows; ++row) {
            group_sums[row] =
                V::start_group_sums(V::splat_quad(input.group_offsets + row * groups + group));
          }
          SEDUM_UNROLL
          for (std::size_t line = 0; line < kQuadsPerGroup / 2; ++line) {
            const Ints packed = V::load_ints(codes + line * kLineBytes + vector * V::kBytes);
            const Ints low_codes = packed & 0x0F0F0F0FU;
            const Ints high_codes = V::high_nibbles(packed);
            SEDUM_UNROLL
            for (std::size_t row = 0; row < Rows; ++row) {
              const std::uint8_t* quads = inputs + row * width;
              group_sums[row] =
                  V::group_dot(group_sums[row], low_codes, V::quad_of(quads, 2 * line));
              group_sums[row] =
                  V::group_dot(group_sums[row], high_codes, V::quad_of(quads, 2 * line + 1));
            }
          }
          const Ints scales = V::prepare_sub_scales(
              V::load_int8(sub_scales + group * kTileRows + vector * V::kLanes));
          SEDUM_UNROLL
          for (std::size_t row = 0; row < Rows; ++row) {
            totals[vector][row] += V::scale_group_sums(group_sums[row], scales);
          }
        }
      }
      write_tile(product, input, output, tile, totals);
      tile = codes;
    }
  }

  template <std::size_t Rows, IntegerFormat Format>
    requires PlainInt8<Format>
  static void multiply(const Product& product, const Activations& input) {
    const std::size_t width = input.groups * kGroupSize;
    const std::uint8_t* tile = product.weights;
    prefetch_start(tile, kPrefetchDistance);
    for (std::size_t output = 0; output < product.outputs; output += kTileRows) {
      prefetch_outputs<Rows>(product, 0, output);
      Ints totals[V::kLineVectors][Rows];
      for (std::size_t row = 0; row < Rows; ++row) {
        for (auto& vector : totals) {
          vector[row] = V::splat_int(0 - input.totals[row] * V::kSignedDotBias);
        }
      }

      __builtin_prefetch(tile + kPrefetchDistance);
      const std::uint8_t* line = tile + kTileScaleBytes;
      for (std::size_t column = 0; column < width; column += V::kQuadsAtOnce * kQuad) {
        SEDUM_UNROLL
        for (std::size_t quad = 0; quad < V::kQuadsAtOnce; ++quad, line += kLineBytes) {
          __builtin_prefetch(line + kPrefetchDistance);
          SEDUM_UNROLL
          for (std::size_t vector = 0; vector < V::kLineVectors; ++vector) {
            const Ints weights = V::load_ints(line + vector * V::kBytes);
            SEDUM_UNROLL
            for (std::size_t row = 0; row < Rows; ++row) {
              const auto inputs = V::quad_of(input.codes + row * width + column, quad);
              totals[vector][row] = V::signed_dot(totals[vector][row], weights, inputs);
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
