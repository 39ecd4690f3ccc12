// The GEMM kernel for byte multiplies that sum into 16 bits: `vpmaddubsw` on AVX2, and `smlal` on
// plain NEON. integer_matmul.h says what a GEMM kernel must supply.
//
// Products of whole bytes would fill 16 bits at once, and widening after each multiply is slow. So
// codes keep their 4-bit range, one to a byte. A whole group then sums safely in 16 bits, and a
// single multiply both widens its sum and applies the sub-scale. An int8 weight is split into two
// such codes, 16 x high + low, which are multiplied as two planes with the sub-scales 16 and 1.
//
// AVX2 needs one unsigned operand. Adding 128 to the activations, and not to the codes, leaves a
// correction that depends on the weights alone, so it is summed while packing. The panel's first
// line holds it. Each plane of each group follows: a line of sub-scales, and a line of codes for
// each quad.
//
// Codes of 5 and 6 bits stay whole. With the activations' bias their sums would overflow, so each
// 16-bit lane starts from its own correction, and may wrap on the way. A run of 8 or 4 quads then
// fits, and the starts of a group's runs follow its codes.
#pragma once

#include "kernels/generic/integer_tile.h"

namespace sedum {

template <typename Isa, typename Tile>
struct GemmInt4Madd : Tile {
  using V = Vectors<Isa>;
  using Ints = typename V::Ints;
  using GroupSums = typename V::GroupSums;

  // Only the 16-bit sums are in registers. The int32 totals are in memory.
  static_assert(Tile::kOutputs == kTileRows);
  static constexpr std::size_t kVectors = V::kLineVectors;
  static constexpr std::uint32_t kInputBias = V::kDotBias;
  static constexpr std::size_t kInputRun = kGroupSize;
  static constexpr std::size_t kPlaneBytes = (1 + kQuadsPerGroup) * kLineBytes;

  template <IntegerFormat Format>
  static constexpr bool kIsWide = SubScaled<Format> && Format.bits > 4;
  template <IntegerFormat Format>
  static constexpr std::size_t kRun =
      kIsWide<Format> ? quads_in_16_bits(127 * -Format.least_code) : kQuadsPerGroup;
  template <IntegerFormat Format>
  static constexpr std::size_t kStartLines =
      kIsWide<Format> && kInputBias != 0 ? kQuadsPerGroup / kRun<Format> : 0;

  static consteval IntegerFormat multiplied_as(IntegerFormat format) {
    return format.bits < 4 ? kInt4Format : format;
  }

  // Stores one vector of outputs of a plane. Unless it stores starts, it returns the sum of each
  // output's scaled codes.
  template <IntegerFormat Format, typename CodesOf>
  static SEDUM_INLINE Ints store_plane(std::uint8_t* to, Ints sub_scales, const CodesOf& codes_of) {
    V::store_ints(to, sub_scales);
    Ints code_sums[kQuadsPerGroup / kRun<Format>] = {};  // A run's fit a byte.
    SEDUM_UNROLL
    for (std::size_t quad = 0; quad < kQuadsPerGroup; ++quad) {
      const Ints codes = codes_of(quad);
      V::store_ints(to + (1 + quad) * kLineBytes, codes);
      code_sums[quad / kRun<Format>] = V::add_bytes(code_sums[quad / kRun<Format>], codes);
    }
    if constexpr (kStartLines<Format> > 0) {
      SEDUM_UNROLL
      for (std::size_t run = 0; run < kStartLines<Format>; ++run) {
        // In each 16-bit lane, the complement of x - 1 is -x.
        const Ints biases = V::splat_int(kInputBias * 0x01010101U);
        V::store_ints(to + kPlaneBytes + run * kLineBytes,
                      ~V::group_dot(~Ints{}, biases, code_sums[run]));
      }
      return Ints{};
    }
    return V::scale_group_sums(V::group_dot(GroupSums{}, V::splat_int(0x01010101U), code_sums[0]),
                               sub_scales);
  }

  static SEDUM_INLINE Ints signed_codes(Ints nibbles) {
    return V::add_bytes(nibbles & 0x0F0F0F0FU, V::splat_int(0xF8F8F8F8U));
  }

  template <IntegerFormat Format>
    requires SubScaled<Format>
  static void pack_tile(const std::uint8_t* tile, std::size_t groups, std::size_t /*tile_index*/,
                        std::uint8_t* panel) {
    using Group = StoredGroup<Isa, Format>;
    const Ints minus_biases = V::splat_int((256 - Group::kBias) * 0x01010101U);
    for (std::size_t vector = 0; vector < kVectors; ++vector) {
      const std::uint8_t* from = tile + tile_codes_offset(Format, groups) + vector * V::kBytes;
      std::uint8_t* to = panel + kLineBytes + vector * V::kBytes;
      Ints weight_sums{};
      for (std::size_t group = 0; group < groups; ++group, from += tile_group_bytes(Format)) {
        const Ints sub_scales = V::prepare_sub_scales(Group::sub_scales(tile, group, vector));
        weight_sums += store_plane<Format>(
            to + group * (kPlaneBytes + kStartLines<Format> * kLineBytes), sub_scales,
            [&](auto quad)
                SEDUM_INLINED { return V::add_bytes(Group::codes(from, quad), minus_biases); });
      }
      V::store_ints(panel + vector * V::kBytes, Ints{} - weight_sums * kInputBias);
    }
  }

  template <IntegerFormat Format>
    requires PlainInt8<Format>
  static void pack_tile(const std::uint8_t* tile, std::size_t groups, std::size_t /*tile_index*/,
                        std::uint8_t* panel) {
    for (std::size_t vector = 0; vector < kVectors; ++vector) {
      const std::uint8_t* from = tile + kTileScaleBytes + vector * V::kBytes;
      std::uint8_t* to = panel + kLineBytes + vector * V::kBytes;
      Ints weight_sums{};
      for (std::size_t group = 0; group < groups; ++group, from += kQuadsPerGroup * kLineBytes) {
        const auto weights = [&](std::size_t quad) {
          return V::load_ints(from + quad * kLineBytes);
        };
        // With low in -8..7, high is the signed top nibble plus the sign bit of low: -8..8.
        const auto low = [&](std::size_t quad) {
          return signed_codes(weights(quad) ^ 0x08080808U);
        };
        const auto high = [&](std::size_t quad) {
          return V::add_bytes(signed_codes((weights(quad) >> 4) ^ 0x08080808U),
                              (weights(quad) >> 3) & 0x01010101U);
        };
        std::uint8_t* planes = to + 2 * group * kPlaneBytes;
        weight_sums += store_plane<Format>(planes, V::prepare_sub_scales(V::splat_int(1)), low);
        weight_sums += store_plane<Format>(planes + kPlaneBytes,
                                           V::prepare_sub_scales(V::splat_int(16)), high);
      }
      V::store_ints(panel + vector * V::kBytes, Ints{} - weight_sums * kInputBias);
    }
  }

  template <std::size_t Rows, IntegerFormat Format, typename OnGroup>
  static SEDUM_INLINE void multiply(const std::uint8_t* panel, const std::uint8_t* inputs,
                                    const std::uint32_t* /*input_sums*/, std::size_t groups,
                                    const OnGroup& on_group, Ints (&totals)[kVectors][Rows]) {
    constexpr int kPlanes = PlainInt8<Format> ? 2 : 1;
    for (std::size_t vector = 0; vector < kVectors; ++vector) {
      for (Ints& total : totals[vector]) total = V::load_ints(panel + vector * V::kBytes);
    }
    panel += kLineBytes;
    for (std::size_t group = 0; group < groups; ++group, inputs += Tile::kRows * kGroupSize) {
      on_group();
      _Pragma("GCC unroll 1") for (int plane = 0; plane < kPlanes; ++plane) {
        SEDUM_UNROLL
        for (std::size_t first = 0; first < kQuadsPerGroup; first += kRun<Format>)
          add_quads<Format>(panel, inputs, first, totals);
        panel += kPlaneBytes + kStartLines<Format> * kLineBytes;
      }
    }
  }

  template <IntegerFormat Format, std::size_t Rows>
  static SEDUM_INLINE void add_quads(const std::uint8_t* plane, const std::uint8_t* inputs,
                                     std::size_t first, Ints (&totals)[kVectors][Rows]) {
    GroupSums group_sums[kVectors][Rows] = {};
    if constexpr (kStartLines<Format> > 0) {
      const std::uint8_t* starts = plane + kPlaneBytes + first / kRun<Format> * kLineBytes;
      SEDUM_UNROLL
      for (std::size_t vector = 0; vector < kVectors; ++vector) {
        SEDUM_UNROLL
        for (GroupSums& sums : group_sums[vector]) sums = V::load_ints(starts + vector * V::kBytes);
      }
    }
    SEDUM_UNROLL
    for (std::size_t quad = first; quad < first + kRun<Format>; ++quad) {
      Ints codes[kVectors];
      SEDUM_UNROLL
      for (std::size_t vector = 0; vector < kVectors; ++vector) {
        codes[vector] = V::load_ints(plane + (1 + quad) * kLineBytes + vector * V::kBytes);
      }
      SEDUM_UNROLL
      for (std::size_t row = 0; row < Rows; ++row) {
        const Ints input_quad = V::splat_quad(inputs + row * kGroupSize + quad * kQuad);
        SEDUM_UNROLL
        for (std::size_t vector = 0; vector < kVectors; ++vector) {
          group_sums[vector][row] =
              V::group_dot(group_sums[vector][row], input_quad, codes[vector]);
        }
      }
    }
    SEDUM_UNROLL
    for (std::size_t vector = 0; vector < kVectors; ++vector) {
      const Ints sub_scales = V::load_ints(plane + vector * V::kBytes);
      SEDUM_UNROLL
      for (std::size_t row = 0; row < Rows; ++row) {
        totals[vector][row] += V::scale_group_sums(group_sums[vector][row], sub_scales);
      }
    }
  }
};

}  // namespace sedum
