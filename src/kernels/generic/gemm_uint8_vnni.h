// The GEMM kernel for VNNI's `vpdpbusd`, which adds four products of an unsigned and a signed byte
// to each int32 lane. The scalar set and WebAssembly's exact dot products use it too.
// integer_matmul.h says what a GEMM kernel must supply.
//
// A code times its sub-scale fits a byte, so all formats are packed to the same thing: a
// byte for each weight, plus 128 to make it unsigned. The inner loop then knows nothing of groups
// or scales, where llama.cpp's must convert and scale its sums after each block. Accumulators start
// at -128 x the sum of the row's activations, and stay in registers over the whole input.
//
// The panel's layout is [quad][output][4 bytes]. Activations are signed. So are the weights, on a
// set whose `dot` has no bias.
#pragma once

#include "kernels/generic/integer_tile.h"

namespace sedum {

template <typename Isa, typename Tile>
struct GemmUint8Vnni : Tile {
  using V = Vectors<Isa>;
  using Ints = typename V::Ints;

  static constexpr std::size_t kVectors = Tile::kOutputs / V::kLanes;
  static constexpr std::uint32_t kInputBias = 0;
  static constexpr std::size_t kInputRun = kGroupSize;
  static constexpr std::size_t kQuadBytes = Tile::kOutputs * kQuad;
  static constexpr std::uint32_t kBiases = V::kDotBias * 0x01010101U;

  static consteval IntegerFormat multiplied_as(IntegerFormat /*format*/) { return kInt8Format; }

  template <IntegerFormat Format>
    requires SubScaled<Format>
  static void pack_tile(const std::uint8_t* tile, std::size_t groups, std::size_t tile_index,
                        std::uint8_t* panel) {
    using Group = StoredGroup<Isa, Format>;
    constexpr std::uint32_t kMinusBiases = (0x10000 - Group::kBias * 0x0101) * 0x00010001U;
    for (std::size_t group = 0; group < groups; ++group) {
      for (std::size_t vector = 0; vector < V::kLineVectors; ++vector) {
        const std::uint8_t* from = tile + tile_codes_offset(Format, groups) +
                                   group * tile_group_bytes(Format) + vector * V::kBytes;
        std::uint8_t* to = panel + group * kQuadsPerGroup * kQuadBytes + tile_index * kLineBytes +
                           vector * V::kBytes;
        // x86 has no multiply of bytes into bytes, so a 16-bit one does two at once. Each result,
        // stored code x scale + (128 - bias x scale), fits a byte, so any carries between cancel.
        const Ints sub_scales = Group::sub_scales(tile, group, vector);
        const Ints scales16 = (sub_scales & 0xFFFFU) | (sub_scales << 16);
        const Ints offsets =
            V::multiply_add_int16(scales16, V::splat_int(kMinusBiases), V::splat_int(0x80808080U));
        Ints weights[kQuadsPerGroup];
        SEDUM_UNROLL
        for (std::size_t quad = 0; quad < kQuadsPerGroup; ++quad)
          weights[quad] = V::multiply_add_int16(Group::codes(from, quad), scales16, offsets);
        SEDUM_UNROLL
        for (std::size_t quad = 0; quad < kQuadsPerGroup; ++quad)
          V::store_ints(to + quad * kQuadBytes, weights[quad] ^ (kBiases ^ 0x80808080U));
      }
    }
  }

  template <IntegerFormat Format>
    requires PlainInt8<Format>
  static void pack_tile(const std::uint8_t* tile, std::size_t groups, std::size_t tile_index,
                        std::uint8_t* panel) {
    for (std::size_t quad = 0; quad < groups * kQuadsPerGroup; ++quad) {
      SEDUM_UNROLL
      for (std::size_t offset = 0; offset < kLineBytes; offset += V::kBytes) {
        V::store_ints(panel + quad * kQuadBytes + tile_index * kLineBytes + offset,
                      V::load_ints(tile + kTileScaleBytes + quad * kLineBytes + offset) ^ kBiases);
      }
    }
  }

  template <std::size_t Rows, IntegerFormat Format, typename OnGroup>
  static SEDUM_INLINE void multiply(const std::uint8_t* panel, const std::uint8_t* inputs,
                                    const std::uint32_t* input_sums, std::size_t groups,
                                    const OnGroup& on_group, Ints (&totals)[kVectors][Rows]) {
    SEDUM_UNROLL
    for (std::size_t row = 0; row < Rows; ++row) {
      SEDUM_UNROLL
      for (auto& vector : totals) vector[row] = V::splat_int(0 - input_sums[row] * V::kDotBias);
    }
    for (std::size_t group = 0; group < groups; ++group, inputs += Tile::kRows * kGroupSize) {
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
          const Ints input_quad = V::splat_quad(inputs + row * kGroupSize + quad * kQuad);
          SEDUM_UNROLL
          for (std::size_t vector = 0; vector < kVectors; ++vector) {
            totals[vector][row] = V::dot(totals[vector][row], weights[vector], input_quad);
          }
        }
      }
    }
  }
};

}  // namespace sedum
