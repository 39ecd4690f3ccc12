// A panel of weights for `sdot` and `smmla`, which both work here in octets: eight consecutive
// inputs. One vector of activations is an octet of two rows. Two vectors of weights are an octet of
// four outputs, in the order that the set's arrange_weights() gives them.
//
// Layout: [octet][four outputs][half], as signed bytes.
#pragma once

#include <arm_neon.h>

#include "kernels/generic/epilogue.h"

namespace sedum {
namespace {

struct Halves {
  uint32x4_t vectors[2];

  SEDUM_INLINE uint32x4_t& operator[](std::size_t half) { return vectors[half]; }
};

template <typename Isa>
struct OctetPanel {
  using V = Vectors<Isa>;
  using Ints = typename V::Ints;

  // The tile in registers: 16 outputs by 6 rows, which leaves eight for operands.
  static constexpr std::size_t kTiles = 1;
  static constexpr std::size_t kVectors = V::kParts;
  static constexpr std::size_t kRows = 6;
  static constexpr std::uint32_t kInputBias = 0;
  static constexpr std::size_t kInputRun = 2 * kQuad;
  static constexpr std::size_t kOctetsPerGroup = kGroupSize / kInputRun;
  static constexpr std::size_t kOctetBytes = 2 * kLineBytes;

  static SEDUM_INLINE void store_octet(std::uint8_t* panel, std::size_t octet, std::size_t part,
                                       Halves quads) {
    Halves weights = V::arrange_weights(quads);
    std::uint8_t* to = panel + octet * kOctetBytes + part * sizeof weights;
    V::store_ints(to, weights[0]);
    V::store_ints(to + V::kBytes, weights[1]);
  }

  static void expand_int4(const std::uint8_t* tile, std::size_t groups, std::size_t /*index*/,
                          std::uint8_t* panel) {
    const std::uint8_t* codes = tile + tile_codes_offset(kInt4Format, groups);
    for (std::size_t group = 0; group < groups; ++group, codes += tile_group_bytes(kInt4Format)) {
      const int8x16_t sub_scales =
          V::bytes(V::load_ints(tile + kTileScaleBytes + group * kTileRows));
      SEDUM_UNROLL
      for (std::uint32_t part = 0; part < kVectors; ++part) {
        const Ints outputs = (Ints{0, 1, 2, 3} + part * 4) * 0x01010101U;
        const int8x16_t scales = vqtbl1q_s8(sub_scales, vreinterpretq_u8_u32(outputs));
        const auto expand = [&](Ints nibbles) {
          return V::ints(vmulq_s8(vsubq_s8(V::bytes(nibbles), vdupq_n_s8(kNibbleBias)), scales));
        };
        SEDUM_UNROLL
        for (std::size_t line = 0; line < kOctetsPerGroup; ++line) {
          const Ints packed = V::load_ints(codes + line * kLineBytes + part * V::kBytes);
          store_octet(panel, group * kOctetsPerGroup + line, part,
                      {expand(packed & 0x0F0F0F0FU), expand(V::high_nibbles(packed))});
        }
      }
    }
  }

  static void expand_int8(const std::uint8_t* tile, std::size_t groups, std::size_t /*index*/,
                          std::uint8_t* panel) {
    for (std::size_t octet = 0; octet < groups * kOctetsPerGroup; ++octet) {
      SEDUM_UNROLL
      for (std::size_t part = 0; part < kVectors; ++part) {
        const std::uint8_t* from = tile + kTileScaleBytes + octet * kOctetBytes + part * V::kBytes;
        store_octet(panel, octet, part, {V::load_ints(from), V::load_ints(from + kLineBytes)});
      }
    }
  }

  template <std::size_t Pairs>
  static SEDUM_INLINE void add_octet(const std::uint8_t* weights, const std::uint8_t* inputs,
                                     Halves (&sums)[kVectors][Pairs]) {
    Ints pairs[Pairs];
    SEDUM_UNROLL
    for (std::size_t pair = 0; pair < Pairs; ++pair) {
      pairs[pair] = V::load_ints(inputs + pair * V::kBytes);
    }
    SEDUM_UNROLL
    for (std::size_t vector = 0; vector < 2 * kVectors; ++vector) {
      const Ints half = V::load_ints(weights + vector * V::kBytes);
      SEDUM_UNROLL
      for (std::size_t pair = 0; pair < Pairs; ++pair) {
        V::multiply_half(sums[vector / 2][pair], vector % 2, half, pairs[pair]);
      }
    }
  }

  // Calls on_group() once for each group. An odd row is paired with whatever lies beside it.
  template <std::size_t Rows, bool Int8, typename OnGroup>
  static SEDUM_INLINE void multiply(const std::uint8_t* panel, const std::uint8_t* inputs,
                                    const std::uint32_t* /*input_totals*/, std::size_t groups,
                                    const OnGroup& on_group, Ints (&totals)[kVectors][Rows]) {
    Halves sums[kVectors][(Rows + 1) / 2] = {};
    for (std::size_t group = 0; group < groups; ++group) {
      on_group();
      SEDUM_UNROLL
      for (std::size_t octet = 0; octet < kOctetsPerGroup; ++octet) {
        add_octet(panel, inputs, sums);
        panel += kOctetBytes;
        inputs += kRows * kInputRun;
      }
    }
    SEDUM_UNROLL
    for (std::size_t vector = 0; vector < kVectors; ++vector) {
      SEDUM_UNROLL
      for (std::size_t row = 0; row < Rows; ++row) {
        totals[vector][row] = V::rows_of(sums[vector][row / 2])[row % 2];
      }
    }
  }
};

}  // namespace
}  // namespace sedum
