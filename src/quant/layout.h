// Sedum's own integer formats, and where their bytes lie. docs/internals/format.md draws them.
//
// A weight is its row's f32 scale, times its group's int8 sub-scale if the format has those, times
// its code. Kernels are templates on an IntegerFormat, so this header holds only constants and
// functions of internal linkage.
#pragma once

#include <cstddef>

namespace sedum {

inline constexpr std::size_t kTileRows = 16;   // Output rows that are stored interleaved.
inline constexpr std::size_t kGroupSize = 32;  // Inputs that share an int4 sub-scale.
inline constexpr std::size_t kQuad = 4;  // Consecutive inputs that one 32-bit lane multiplies.
inline constexpr std::size_t kQuadsPerGroup = kGroupSize / kQuad;
inline constexpr std::size_t kLineBytes = kTileRows * kQuad;  // One quad of every row of a tile.
inline constexpr std::size_t kTileScaleBytes = kTileRows * sizeof(float);
inline constexpr int kNibbleBias = 8;  // A nibble holds its code plus this.
// With codes of -8..7, their products fit a byte.
inline constexpr int kLeastSubScale = -15;
inline constexpr int kGreatestSubScale = 16;
inline constexpr std::size_t kMaxHadamardBlock = 128;

struct IntegerFormat {
  std::size_t index;  // In kIntegerFormats, and so among the kernels.
  std::size_t bits;
  int least_code;
  int greatest_code;
  bool has_sub_scales;
};

inline constexpr IntegerFormat kInt4Format{
    .index = 0, .bits = 4, .least_code = -8, .greatest_code = 7, .has_sub_scales = true};
inline constexpr IntegerFormat kInt8Format{
    .index = 1, .bits = 8, .least_code = -127, .greatest_code = 127, .has_sub_scales = false};
inline constexpr std::size_t kIntegerFormatCount = 2;
inline constexpr IntegerFormat kIntegerFormats[kIntegerFormatCount] = {kInt4Format, kInt8Format};

// A tile is its rows' scales, then any sub-scale for each group and row, then the codes.
static constexpr std::size_t tile_codes_offset(IntegerFormat format, std::size_t groups) {
  const std::size_t sub_scale_lines = (groups * kTileRows + kLineBytes - 1) / kLineBytes;
  return kTileScaleBytes + (format.has_sub_scales ? sub_scale_lines * kLineBytes : 0);
}

// The codes of one group, for all the rows of a tile.
static constexpr std::size_t tile_group_bytes(IntegerFormat format) {
  return kTileRows * kGroupSize * format.bits / 8;
}

static constexpr std::size_t tile_bytes(IntegerFormat format, std::size_t groups) {
  return tile_codes_offset(format, groups) + groups * tile_group_bytes(format);
}

// A row that is stored by itself has the same three parts.
static constexpr std::size_t row_bytes_in(IntegerFormat format, std::size_t groups) {
  return sizeof(float) + groups * ((format.has_sub_scales ? 1 : 0) + kGroupSize * format.bits / 8);
}

}  // namespace sedum
