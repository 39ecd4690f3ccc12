// A panel of weights for AVX2 and plain NEON, whose byte multiplies sum into 16 bits. Codes stay at
// 4 bits: 32 products then sum safely, and one widening multiply applies the sub-scale. An int8
// weight is two such codes, 16 x high + low.
//
// Layout: a line that cancels the activations' bias, then for each plane of each group its scales
// and a line of signed codes for each quad. Where an operand must be unsigned, it is the
// activations that are biased, so that no group needs an offset.
#pragma once

#include "kernels/generic/epilogue.h"

namespace sedum {

template <typename Isa>
struct NibblePanel {
  using V = Vectors<Isa>;
  using Ints = typename V::Ints;
  using Narrow = typename V::Narrow;

  // The tile takes three quarters of the registers. Its 32-bit totals are in memory.
  static constexpr std::size_t kTiles = 1;
  static constexpr std::size_t kVectors = V::kParts;
  static constexpr std::size_t kRows =
      V::kRegisters * 3 / 4 * V::kBytes / (kVectors * sizeof(Narrow));
  static constexpr std::uint32_t kInputBias = V::kDotBias;
  static constexpr std::size_t kInputRun = kGroupSize;
  static constexpr std::size_t kPlaneBytes = (1 + kQuadsPerGroup) * kLineBytes;

  // Stores one vector of a plane, and returns what a bias of one would add to its sums.
  template <typename CodesOf>
  static SEDUM_INLINE Ints store_plane(std::uint8_t* to, Ints scales, const CodesOf& codes_of) {
    V::store_ints(to, scales);
    Ints sums{};
    SEDUM_UNROLL
    for (std::size_t quad = 0; quad < kQuadsPerGroup; ++quad) {
      const Ints codes = codes_of(quad);
      V::store_ints(to + (1 + quad) * kLineBytes, codes);
      sums = V::add_bytes(sums, codes);
    }
    return V::widen(V::narrow_dot(Narrow{}, V::splat_int(0x01010101U), sums), scales);
  }

  static SEDUM_INLINE Ints unbiased(Ints nibbles) {
    return V::add_bytes(nibbles & 0x0F0F0F0FU, V::splat_int(0xF8F8F8F8U));
  }

  static void expand_int4(const std::uint8_t* tile, std::size_t groups, std::size_t /*index*/,
                          std::uint8_t* panel) {
    for (std::size_t part = 0; part < kVectors; ++part) {
      const std::uint8_t* from = tile + tile_codes_offset(kInt4Format, groups) + part * V::kBytes;
      std::uint8_t* to = panel + kLineBytes + part * V::kBytes;
      Ints total{};
      for (std::size_t group = 0; group < groups; ++group, from += tile_group_bytes(kInt4Format)) {
        const Ints scales =
            V::load_int8(tile + kTileScaleBytes + group * kTileRows + part * V::kLanes);
        total += store_plane(to + group * kPlaneBytes, V::narrow_scales(scales), [&](auto quad) {
          return unbiased(V::load_ints(from + quad / 2 * kLineBytes) >> (quad % 2 * 4));
        });
      }
      V::store_ints(panel + part * V::kBytes, Ints{} - total * kInputBias);
    }
  }

  static void expand_int8(const std::uint8_t* tile, std::size_t groups, std::size_t /*index*/,
                          std::uint8_t* panel) {
    for (std::size_t part = 0; part < kVectors; ++part) {
      const std::uint8_t* from = tile + kTileScaleBytes + part * V::kBytes;
      std::uint8_t* to = panel + kLineBytes + part * V::kBytes;
      Ints total{};
      for (std::size_t group = 0; group < groups; ++group, from += kQuadsPerGroup * kLineBytes) {
        const auto weights = [&](std::size_t quad) {
          return V::load_ints(from + quad * kLineBytes);
        };
        // With low in -8..7, high is the top nibble plus the low one's sign bit: -8..8.
        const auto low = [&](std::size_t quad) { return unbiased(weights(quad) ^ 0x08080808U); };
        const auto high = [&](std::size_t quad) {
          return V::add_bytes(unbiased((weights(quad) >> 4) ^ 0x08080808U),
                              (weights(quad) >> 3) & 0x01010101U);
        };
        std::uint8_t* planes = to + 2 * group * kPlaneBytes;
        total += store_plane(planes, V::narrow_scales(V::splat_int(1)), low);
        total += store_plane(planes + kPlaneBytes, V::narrow_scales(V::splat_int(16)), high);
      }
      V::store_ints(panel + part * V::kBytes, Ints{} - total * kInputBias);
    }
  }

  // Calls on_group() once for each group.
  template <std::size_t Rows, bool Int8, typename OnGroup>
  static SEDUM_INLINE void multiply(const std::uint8_t* panel, const std::uint8_t* inputs,
                                    const std::uint32_t* /*input_totals*/, std::size_t groups,
                                    const OnGroup& on_group, Ints (&totals)[kVectors][Rows]) {
    for (std::size_t vector = 0; vector < kVectors; ++vector) {
      for (Ints& total : totals[vector]) total = V::load_ints(panel + vector * V::kBytes);
    }
    panel += kLineBytes;
    for (std::size_t group = 0; group < groups; ++group, inputs += kRows * kGroupSize) {
      on_group();
      _Pragma("GCC unroll 1") for (int plane = 0; plane < (Int8 ? 2 : 1); ++plane) {
        add_plane(panel, inputs, totals);
        panel += kPlaneBytes;
      }
    }
  }

  template <std::size_t Rows>
  static SEDUM_INLINE void add_plane(const std::uint8_t* plane, const std::uint8_t* inputs,
                                     Ints (&totals)[kVectors][Rows]) {
    Narrow sums[kVectors][Rows] = {};
    SEDUM_UNROLL
    for (std::size_t quad = 0; quad < kQuadsPerGroup; ++quad) {
      Ints codes[kVectors];
      SEDUM_UNROLL
      for (std::size_t vector = 0; vector < kVectors; ++vector) {
        codes[vector] = V::load_ints(plane + (1 + quad) * kLineBytes + vector * V::kBytes);
      }
      SEDUM_UNROLL
      for (std::size_t row = 0; row < Rows; ++row) {
        const Ints quads = V::splat_quad(inputs + row * kGroupSize + quad * kQuad);
        SEDUM_UNROLL
        for (std::size_t vector = 0; vector < kVectors; ++vector) {
          sums[vector][row] = V::narrow_dot(sums[vector][row], quads, codes[vector]);
        }
      }
    }
    SEDUM_UNROLL
    for (std::size_t vector = 0; vector < kVectors; ++vector) {
      const Ints scales = V::load_ints(plane + vector * V::kBytes);
      SEDUM_UNROLL
      for (std::size_t row = 0; row < Rows; ++row) {
        totals[vector][row] += V::widen(sums[vector][row], scales);
      }
    }
  }
};

}  // namespace sedum
