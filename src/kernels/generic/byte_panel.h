// A panel of weights for an exact dot product of unsigned by signed bytes. Code x sub-scale fits a
// byte, so both encodings expand to the same thing, and sums run over the whole input in registers.
//
// Layout: [quad][vector], each weight plus 128. Activations are signed.
#pragma once

#include "kernels/generic/epilogue.h"

namespace sedum {

template <typename Isa>
struct BytePanel {
  using V = Vectors<Isa>;
  using Ints = typename V::Ints;

  // The tile in registers: two vectors of outputs by 12 rows, or by 6 with 16 registers.
  static constexpr std::size_t kTiles = V::kLanes == kTileRows ? 2 : 1;
  static constexpr std::size_t kVectors = kTiles * V::kParts;
  static constexpr std::size_t kRows = V::kRegisters == 32 ? 12 : 6;
  static constexpr std::uint32_t kInputBias = 0;
  static constexpr std::size_t kInputRun = kGroupSize;
  static constexpr std::size_t kQuadBytes = kTiles * kLineBytes;
  static constexpr std::uint32_t kLessEights = 0xF7F8F7F8;  // -0x0808 in each half.

  static void expand_int4(const std::uint8_t* tile, std::size_t groups, std::size_t index,
                          std::uint8_t* panel) {
    for (std::size_t group = 0; group < groups; ++group) {
      for (std::size_t part = 0; part < V::kParts; ++part) {
        const std::uint8_t* from =
            tile + tile_codes_offset(kInt4Format, groups) + group * tile_group_bytes(kInt4Format) + part * V::kBytes;
        std::uint8_t* to =
            panel + group * kQuadsPerGroup * kQuadBytes + index * kLineBytes + part * V::kBytes;
        // nibble x scale + (128 - 8 x scale) lies in 0..248 for every byte, so carries between
        // bytes cancel, and 16-bit arithmetic does for the byte multiply that x86 lacks.
        const Ints scales =
            V::load_int8(tile + kTileScaleBytes + group * kTileRows + part * V::kLanes);
        const Ints halves = (scales & 0xFFFFU) | (scales << 16);
        const Ints offsets =
            V::multiply_add_halves(halves, V::splat_int(kLessEights), V::splat_int(0x80808080U));
        const auto expand = [&](Ints nibbles) {
          return V::multiply_add_halves(nibbles & 0x0F0F0F0FU, halves, offsets);
        };
        SEDUM_UNROLL
        for (std::size_t line = 0; line < kQuadsPerGroup / 2; ++line) {
          const Ints packed = V::load_ints(from + line * kLineBytes);
          V::store_ints(to + 2 * line * kQuadBytes, expand(packed));
          V::store_ints(to + (2 * line + 1) * kQuadBytes, expand(packed >> 4));
        }
      }
    }
  }

  static void expand_int8(const std::uint8_t* tile, std::size_t groups, std::size_t index,
                          std::uint8_t* panel) {
    for (std::size_t quad = 0; quad < groups * kQuadsPerGroup; ++quad) {
      SEDUM_UNROLL
      for (std::size_t offset = 0; offset < kLineBytes; offset += V::kBytes) {
        V::store_ints(
            panel + quad * kQuadBytes + index * kLineBytes + offset,
            V::load_ints(tile + kTileScaleBytes + quad * kLineBytes + offset) ^ 0x80808080U);
      }
    }
  }

  // Calls on_group() once for each group.
  template <std::size_t Rows, bool Int8, typename OnGroup>
  static SEDUM_INLINE void multiply(const std::uint8_t* panel, const std::uint8_t* inputs,
                                    const std::uint32_t* input_totals, std::size_t groups,
                                    const OnGroup& on_group, Ints (&totals)[kVectors][Rows]) {
    SEDUM_UNROLL
    for (std::size_t row = 0; row < Rows; ++row) {
      SEDUM_UNROLL
      for (auto& vector : totals) vector[row] = V::splat_int(0 - input_totals[row] * 128);
    }
    for (std::size_t group = 0; group < groups; ++group, inputs += kRows * kGroupSize) {
      on_group();
      _Pragma("GCC unroll 2") for (std::size_t quad = 0; quad < kQuadsPerGroup; ++quad) {
        Ints weights[kVectors];
        SEDUM_UNROLL
        for (std::size_t vector = 0; vector < kVectors; ++vector) {
          weights[vector] = V::load_ints(panel + vector * V::kBytes);
        }
        panel += kQuadBytes;
        SEDUM_UNROLL
        for (std::size_t row = 0; row < Rows; ++row) {
          const Ints quads = V::splat_quad(inputs + row * kGroupSize + quad * kQuad);
          SEDUM_UNROLL
          for (std::size_t vector = 0; vector < kVectors; ++vector) {
            totals[vector][row] = V::dot(totals[vector][row], weights[vector], quads);
          }
        }
      }
    }
  }
};

}  // namespace sedum
