#include "convert/encode.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

namespace sedum {
namespace {

// A weight is scale x sub-scale x code. All three have the rows of the tile innermost.
struct Codes {
  std::size_t width;
  std::array<float, kTileRows> scales;
  std::vector<std::uint8_t> sub_scales;
  std::vector<std::uint8_t> codes;

  std::uint8_t code(std::size_t column, std::size_t row) const {
    return codes[column * kTileRows + row];
  }

  std::uint8_t nibbles(std::size_t low, std::size_t high, std::size_t row) const {
    return ((code(low, row) + kNibbleBias) & 15) | (code(high, row) + kNibbleBias) << 4;
  }
};

// Each row's peak takes the code, and the sub-scale, of greatest magnitude.
std::array<float, kTileRows> row_scales(std::span<const float> values,
                                        const IntegerFormat& format) {
  // Its reciprocal is finite, and it is too small to matter. Rows of zeros get it.
  constexpr float kLeastScale = 1e-20F;
  std::array<float, kTileRows> least{};
  std::array<float, kTileRows> greatest{};
  for (std::size_t start = 0; start < values.size(); start += kTileRows) {
    for (std::size_t row = 0; row < kTileRows; ++row) {
      least[row] = std::min(least[row], values[start + row]);
      greatest[row] = std::max(greatest[row], values[start + row]);
    }
  }
  std::array<float, kTileRows> scales{};
  for (std::size_t row = 0; row < kTileRows; ++row) {
    const float peak = -least[row] > greatest[row] ? least[row] : greatest[row];
    scales[row] = peak / static_cast<float>(format.sub_scale_bits > 0
                                                ? format.least_code * format.greatest_sub_scale
                                                : format.greatest_code);
    if (std::abs(scales[row]) < kLeastScale) scales[row] = kLeastScale;
  }
  return scales;
}

// These two add bits to a tile of zeros.
void store_sub_scales(const Codes& tile, const IntegerFormat& format, std::uint8_t* out) {
  for (std::size_t group = 0; group < tile.width / kGroupSize; ++group) {
    for (std::size_t row = 0; row < kTileRows; ++row) {
      const std::uint8_t sub_scale = tile.sub_scales[group * kTileRows + row];
      out[tile_sub_scales_offset(format, group) + row] |=
          format.sub_scale_bits == 8 ? sub_scale
                                     : ((sub_scale + kSubScaleBias) & 15) << (group % 2 * 4);
    }
  }
}

void store_quad(const Codes& tile, std::size_t quad, const IntegerFormat& format,
                std::uint8_t* group) {
  const int bias = format.sub_scale_bits > 0 ? -format.least_code : 0;
  std::array<std::uint8_t, kLineBytes> line{};
  for (std::size_t index = 0; index < kLineBytes; ++index)
    line[index] = tile.code(quad * kQuad + index % kQuad, index / kQuad) + bias;
  for (std::size_t done = 0; done < format.bits;) {
    const CodeField field = code_field(format.bits, quad % kQuadsPerGroup, done);
    std::uint8_t* out = group + field.line * kLineBytes;
    for (std::size_t index = 0; index < kLineBytes; ++index)
      out[index] |= (line[index] >> done & ((1 << field.bits) - 1)) << field.first_bit;
    done += field.bits;
  }
}

void store_tile(const Codes& tile, const IntegerFormat& format, std::uint8_t* out) {
  const std::size_t groups = tile.width / kGroupSize;
  std::fill_n(out, tile_bytes(format, groups), 0);
  std::memcpy(out, tile.scales.data(), kTileScaleBytes);
  if (format.sub_scale_bits > 0) store_sub_scales(tile, format, out);
  out += tile_codes_offset(format, groups);
  for (std::size_t quad = 0; quad < groups * kQuadsPerGroup; ++quad)
    store_quad(tile, quad, format, out + quad / kQuadsPerGroup * tile_group_bytes(format));
}

void store_row(const Codes& tile, std::size_t row, const IntegerFormat& format, std::uint8_t* out) {
  std::memcpy(out, &tile.scales[row], sizeof(float));
  out += sizeof(float);
  if (format.bits == 8) {
    for (std::size_t column = 0; column < tile.width; ++column) *out++ = tile.code(column, row);
    return;
  }
  for (std::size_t index = row; index < tile.sub_scales.size(); index += kTileRows) {
    *out++ = tile.sub_scales[index];
  }
  for (std::size_t start = 0; start < tile.width; start += kGroupSize) {
    for (std::size_t column = start; column < start + kGroupSize / 2; ++column) {
      *out++ = tile.nibbles(column, column + kGroupSize / 2, row);
    }
  }
}

}  // namespace

void encode_rows(const Kernels& kernels, Encoding encoding, const Feedback& feedback,
                 std::span<float> values, std::size_t rows, std::uint8_t* out) {
  const IntegerFormat& format = *info_of(encoding).integers;
  Codes tile{.width = values.size() / kTileRows,
             .scales = row_scales(values, format),
             .sub_scales = std::vector<std::uint8_t>(values.size() / kGroupSize),
             .codes = std::vector<std::uint8_t>(values.size())};
  kernels.round_tile({.width = tile.width,
                      .format = format,
                      .values = values.data(),
                      .scales = tile.scales.data(),
                      .rank = feedback.rank,
                      .directions = feedback.directions.data(),
                      .gains = feedback.gains.data(),
                      .sub_scales = tile.sub_scales.data(),
                      .codes = tile.codes.data()});

  if (is_tiled(encoding)) return store_tile(tile, format, out);
  for (std::size_t row = 0; row < rows; ++row) {
    store_row(tile, row, format, out + row * unit_bytes(encoding, tile.width));
  }
}

}  // namespace sedum
