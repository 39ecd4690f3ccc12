// Sedum's own integer formats, and where their bytes lie. docs/internals/format.md draws them.
//
// A weight is its row's f32 scale, times its group's integer sub-scale if the format has those,
// times its code. Kernels are templates on an IntegerFormat, so this header holds only constants
// and functions of internal linkage.
#pragma once

#include <cstddef>

namespace sedum {

inline constexpr std::size_t kTileRows = 16;   // Output rows that are stored interleaved.
inline constexpr std::size_t kGroupSize = 32;  // Inputs that share a sub-scale.
inline constexpr std::size_t kQuad = 4;  // Consecutive inputs that one 32-bit lane multiplies.
inline constexpr std::size_t kQuadsPerGroup = kGroupSize / kQuad;
inline constexpr std::size_t kLineBytes = kTileRows * kQuad;  // One quad of every row of a tile.
inline constexpr std::size_t kTileScaleBytes = kTileRows * sizeof(float);
inline constexpr int kNibbleBias = 8;    // A nibble holds its code plus this.
inline constexpr int kSubScaleBias = 7;  // And one that holds a sub-scale, plus this.
inline constexpr std::size_t kMaxHadamardBlock = 128;

// A code times its sub-scale always fits a signed byte.
struct IntegerFormat {
  std::size_t index;  // In kIntegerFormats, and so among the kernels.
  std::size_t bits;
  int least_code;  // With sub-scales, a code is stored less this, and so has no sign.
  int greatest_code;
  std::size_t sub_scale_bits = 0;
  int greatest_sub_scale = 1;  // The least is one minus this, and none is zero.
};

inline constexpr IntegerFormat kInt3Format{.index = 0,
                                           .bits = 3,
                                           .least_code = -4,
                                           .greatest_code = 3,
                                           .sub_scale_bits = 4,
                                           .greatest_sub_scale = 8};
inline constexpr IntegerFormat kInt4Format{.index = 1,
                                           .bits = 4,
                                           .least_code = -8,
                                           .greatest_code = 7,
                                           .sub_scale_bits = 8,
                                           .greatest_sub_scale = 16};
inline constexpr IntegerFormat kInt5Format{.index = 2,
                                           .bits = 5,
                                           .least_code = -16,
                                           .greatest_code = 15,
                                           .sub_scale_bits = 4,
                                           .greatest_sub_scale = 8};
inline constexpr IntegerFormat kInt6Format{.index = 3,
                                           .bits = 6,
                                           .least_code = -32,
                                           .greatest_code = 31,
                                           .sub_scale_bits = 4,
                                           .greatest_sub_scale = 4};
inline constexpr IntegerFormat kInt8Format{
    .index = 4, .bits = 8, .least_code = -127, .greatest_code = 127};
inline constexpr std::size_t kIntegerFormatCount = 5;
inline constexpr IntegerFormat kIntegerFormats[kIntegerFormatCount] = {
    kInt3Format, kInt4Format, kInt5Format, kInt6Format, kInt8Format};

// A tile is its rows' scales, then any sub-scale for each group and row, then the codes. Sub-scales
// of four bits share a byte with those of the next group.
static constexpr std::size_t tile_sub_scales_offset(IntegerFormat format, std::size_t group) {
  return kTileScaleBytes + group * format.sub_scale_bits / 8 * kTileRows;
}

static constexpr std::size_t tile_codes_offset(IntegerFormat format, std::size_t groups) {
  constexpr std::size_t kLineBits = 8 * kLineBytes;
  return kTileScaleBytes +
         (groups * kTileRows * format.sub_scale_bits + kLineBits - 1) / kLineBits * kLineBytes;
}

// The codes of one group, for all the rows of a tile: a line for each bit.
static constexpr std::size_t tile_group_bytes(IntegerFormat format) {
  return format.bits * kLineBytes;
}

static constexpr std::size_t tile_bytes(IntegerFormat format, std::size_t groups) {
  return tile_codes_offset(format, groups) + groups * tile_group_bytes(format);
}

// Some bits of each byte of one of a group's lines.
struct CodeField {
  std::size_t line;
  std::size_t first_bit;
  std::size_t bits;
};
inline constexpr std::size_t kMaxCodeFields = 3;

// Where the codes of a quad are, from their bit `code_bit` up. Each byte holds as many whole codes
// as fit, and the bits that all the lines have to spare hold the group's last quads, end to end. So
// most quads take a single mask, where planes of high and low bits would take five operations.
static constexpr CodeField code_field(std::size_t bits, std::size_t quad, std::size_t code_bit) {
  const std::size_t whole = 8 / bits;
  const std::size_t spare = 8 % bits;
  if (spare == 0 || quad < whole * bits) return {quad / whole, quad % whole * bits, bits};
  const std::size_t place = (quad - whole * bits) * bits + code_bit;
  const std::size_t left = spare - place % spare;
  return {place / spare, 8 - left, left < bits - code_bit ? left : bits - code_bit};
}

// A row that is stored by itself has the same three parts. Only int4 and int8 are stored so.
static constexpr std::size_t row_bytes_in(IntegerFormat format, std::size_t groups) {
  return sizeof(float) + groups * (format.sub_scale_bits + kGroupSize * format.bits) / 8;
}

}  // namespace sedum
