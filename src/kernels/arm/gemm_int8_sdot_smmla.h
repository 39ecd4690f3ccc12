// The GEMM kernel for Arm's `sdot` and `smmla`, which multiply signed bytes into int32 lanes.
// generic/integer_matmul.h says what a GEMM kernel must supply. As with VNNI, a code times
// its sub-scale is packed as one byte, so the accumulators stay in registers over the whole input.
//
// `smmla` multiplies 2 x 8 bytes by 8 x 2, so the loop takes eight columns (two quads) at a step.
// One vector holds a step of two rows of activations, and a pair of vectors holds a step of four
// outputs. `sdot` can pick any quad out of that same vector of activations, so the two instructions
// share this loop. A set supplies what differs: arrange_weights, multiply_half and sums_by_row.
//
// The panel's layout is [step][four outputs][pair of vectors].
#pragma once

#include <arm_neon.h>

#include "kernels/generic/integer_tile.h"

namespace sedum {
namespace {

struct VectorPair {
  uint32x4_t vectors[2];

  SEDUM_INLINE uint32x4_t& operator[](std::size_t half) { return vectors[half]; }
};

template <typename Isa, typename Tile>
struct GemmInt8SdotSmmla : Tile {
  using V = Vectors<Isa>;
  using Ints = typename V::Ints;

  static_assert(Tile::kOutputs == kTileRows && Tile::kRows % 2 == 0);
  static constexpr std::size_t kVectors = V::kLineVectors;
  static constexpr std::uint32_t kInputBias = 0;
  static constexpr std::size_t kInputRun = 2 * kQuad;
  static constexpr std::size_t kStepsPerGroup = kGroupSize / kInputRun;
  static constexpr std::size_t kStepBytes = 2 * kLineBytes;

  static SEDUM_INLINE void store_step(std::uint8_t* panel, std::size_t step, std::size_t vector,
                                      VectorPair quads) {
    VectorPair weights = V::arrange_weights(quads);
    std::uint8_t* to = panel + step * kStepBytes + vector * sizeof weights;
    V::store_ints(to, weights[0]);
    V::store_ints(to + V::kBytes, weights[1]);
  }

  static consteval IntegerFormat multiplied_as(IntegerFormat /*format*/) { return kInt8Format; }

  template <IntegerFormat Format>
    requires SubScaled<Format>
  static void pack_tile(const std::uint8_t* tile, std::size_t groups, std::size_t /*tile_index*/,
                        std::uint8_t* panel) {
    using Group = StoredGroup<Isa, Format>;
    const std::uint8_t* lines = tile + tile_codes_offset(Format, groups);
    for (std::size_t group = 0; group < groups; ++group, lines += tile_group_bytes(Format)) {
      uint8x16_t sub_scales = vld1q_u8(tile + tile_sub_scales_offset(Format, group));
      if constexpr (Format.sub_scale_bits == 4) {
        sub_scales =
            group % 2 == 0 ? vandq_u8(sub_scales, vdupq_n_u8(15)) : vshrq_n_u8(sub_scales, 4);
        sub_scales = vsubq_u8(sub_scales, vdupq_n_u8(kSubScaleBias));
      }
      SEDUM_UNROLL
      for (std::uint32_t vector = 0; vector < kVectors; ++vector) {
        const Ints outputs = (Ints{0, 1, 2, 3} + vector * 4) * 0x01010101U;
        const int8x16_t scales =
            vqtbl1q_s8(vreinterpretq_s8_u8(sub_scales), vreinterpretq_u8_u32(outputs));
        Ints weights[kQuadsPerGroup];
        SEDUM_UNROLL
        for (std::size_t quad = 0; quad < kQuadsPerGroup; ++quad) {
          const int8x16_t codes = V::as_int8(Group::codes(lines + vector * V::kBytes, quad));
          weights[quad] = V::ints(vmulq_s8(vsubq_s8(codes, vdupq_n_s8(Group::kBias)), scales));
        }
        SEDUM_UNROLL
        for (std::size_t step = 0; step < kStepsPerGroup; ++step) {
          store_step(panel, group * kStepsPerGroup + step, vector,
                     {weights[2 * step], weights[2 * step + 1]});
        }
      }
    }
  }

  template <IntegerFormat Format>
    requires PlainInt8<Format>
  static void pack_tile(const std::uint8_t* tile, std::size_t groups, std::size_t /*tile_index*/,
                        std::uint8_t* panel) {
    for (std::size_t step = 0; step < groups * kStepsPerGroup; ++step) {
      SEDUM_UNROLL
      for (std::size_t vector = 0; vector < kVectors; ++vector) {
        const std::uint8_t* from = tile + kTileScaleBytes + step * kStepBytes + vector * V::kBytes;
        store_step(panel, step, vector, {V::load_ints(from), V::load_ints(from + kLineBytes)});
      }
    }
  }

  template <std::size_t RowPairs>
  static SEDUM_INLINE void add_step(const std::uint8_t* panel, const std::uint8_t* inputs,
                                    VectorPair (&sums)[kVectors][RowPairs]) {
    Ints row_pairs[RowPairs];
    SEDUM_UNROLL
    for (std::size_t pair = 0; pair < RowPairs; ++pair) {
      row_pairs[pair] = V::load_ints(inputs + pair * V::kBytes);
    }
    SEDUM_UNROLL
    for (std::size_t vector = 0; vector < 2 * kVectors; ++vector) {
      const Ints weights = V::load_ints(panel + vector * V::kBytes);
      SEDUM_UNROLL
      for (std::size_t pair = 0; pair < RowPairs; ++pair) {
        V::multiply_half(sums[vector / 2][pair], vector % 2, weights, row_pairs[pair]);
      }
    }
  }

  // If Rows is odd, the last is paired with whatever bytes lie beside it, whose sums are dropped.
  template <std::size_t Rows, IntegerFormat Format, typename OnGroup>
  static SEDUM_INLINE void multiply(const std::uint8_t* panel, const std::uint8_t* inputs,
                                    const std::uint32_t* /*input_sums*/, std::size_t groups,
                                    const OnGroup& on_group, Ints (&totals)[kVectors][Rows]) {
    VectorPair sums[kVectors][(Rows + 1) / 2] = {};
    for (std::size_t group = 0; group < groups; ++group) {
      on_group();
      SEDUM_UNROLL
      for (std::size_t step = 0; step < kStepsPerGroup; ++step) {
        add_step(panel, inputs, sums);
        panel += kStepBytes;
        inputs += Tile::kRows * kInputRun;
      }
    }
    SEDUM_UNROLL
    for (std::size_t vector = 0; vector < kVectors; ++vector) {
      SEDUM_UNROLL
      for (std::size_t row = 0; row < Rows; ++row) {
        totals[vector][row] = V::sums_by_row(sums[vector][row / 2])[row % 2];
      }
    }
  }
};

}  // namespace
}  // namespace sedum
