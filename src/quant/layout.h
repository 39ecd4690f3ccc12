// Where the bytes of each integer encoding lie. docs/format.md draws them. Kernels include this, so
// it holds only constants and functions of internal linkage.
#pragma once

#include <cstddef>

namespace sedum {

inline constexpr std::size_t kTileRows = 16;   // Output rows that are stored interleaved.
inline constexpr std::size_t kGroupSize = 32;  // Inputs that share an int4 sub-scale.
inline constexpr std::size_t kQuad = 4;  // Consecutive inputs that one 32-bit lane multiplies.
inline constexpr std::size_t kQuadsPerGroup = kGroupSize / kQuad;
inline constexpr std::size_t kLineBytes = kTileRows * kQuad;  // One quad of every row of a tile.
inline constexpr std::size_t kTileScaleBytes = kTileRows * sizeof(float);
inline constexpr std::size_t kInt4GroupBytes = kTileRows * kGroupSize / 2;
inline constexpr int kNibbleBias = 8;  // A nibble holds its code plus this.
// With codes of -8..7, their products fit a byte.
inline constexpr int kLeastSubScale = -15;
inline constexpr int kGreatestSubScale = 16;
inline constexpr std::size_t kMaxRotation = 128;

// An int4 tile: row scales, then a sub-scale for each group and row, then the codes.
static constexpr std::size_t int4_codes_offset(std::size_t groups) {
  return kTileScaleBytes + (groups * kTileRows + kLineBytes - 1) / kLineBytes * kLineBytes;
}

static constexpr std::size_t int4_tile_bytes(std::size_t groups) {
  return int4_codes_offset(groups) + groups * kInt4GroupBytes;
}

// An int8 tile: row scales, then a line for each quad.
static constexpr std::size_t int8_tile_bytes(std::size_t groups) {
  return kTileScaleBytes + groups * kQuadsPerGroup * kLineBytes;
}

}  // namespace sedum
