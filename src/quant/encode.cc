#include "quant/encode.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

namespace sedum {
namespace {

constexpr int kLeastSubScale = -15;
constexpr int kGreatestSubScale = 16;
// Below this, a reciprocal could overflow. Such a row is stored as zeros.
constexpr float kLeastScale = 1e-30F;

// A weight is scale x sub-scale x code. int8 has no sub-scales, so they are all one.
struct Codes {
  float scale = 0;
  std::vector<std::int8_t> sub_scales;
  std::vector<std::int8_t> codes;
};

// Rounds to even by adding and removing 1.5 x 2^23, which vectorises on any processor.
float nearest(float value, float least, float greatest) {
  constexpr float kShift = 0x1.8p23F;
  const float low = value < least ? least : value;
  return ((low > greatest ? greatest : low) + kShift) - kShift;
}

// The value of greatest magnitude, with its sign.
float peak_of(std::span<const float> values) {
  const auto [least, greatest] = std::ranges::minmax(values);
  return -least > greatest ? least : greatest;
}

float squared_error(const float* group, float step) {
  const float inverse = 1 / step;
  std::array<float, kGroupSize> errors{};
  for (std::size_t index = 0; index < kGroupSize; ++index) {
    const float error = group[index] - step * nearest(group[index] * inverse, -8, 7);
    errors[index] = error * error;
  }
  for (std::size_t half = kGroupSize / 2; half > 0; half /= 2) {
    for (std::size_t index = 0; index < half; ++index) errors[index] += errors[index + half];
  }
  return errors[0];
}

// Tries the sub-scales that put the group's peak near the code -8, and near +7.
int best_sub_scale(const float* group, float scale) {
  const float peak = peak_of({group, kGroupSize}) / scale;
  int best = 1;
  float least_error = INFINITY;
  for (const float peak_code : {-8.0F, 7.0F}) {
    const int centre = static_cast<int>(nearest(peak / peak_code, kLeastSubScale, kGreatestSubScale));
    const int last = std::min(centre + 2, kGreatestSubScale);
    for (int candidate = std::max(centre - 2, kLeastSubScale); candidate <= last; ++candidate) {
      if (candidate == 0) continue;
      const float error = squared_error(group, scale * static_cast<float>(candidate));
      if (error < least_error) {
        least_error = error;
        best = candidate;
      }
    }
  }
  return best;
}

Codes choose_codes(std::span<const float> values, bool four_bits) {
  const std::size_t groups = values.size() / kGroupSize;
  Codes row{.scale = peak_of(values) / (four_bits ? -8.0F * kGreatestSubScale : 127.0F),
            .sub_scales = std::vector<std::int8_t>(groups, 1),
            .codes = std::vector<std::int8_t>(values.size())};
  if (std::abs(row.scale) < kLeastScale) return row;

  const float least = four_bits ? -8 : -127;
  const float greatest = four_bits ? 7 : 127;
  for (std::size_t group = 0; group < groups; ++group) {
    const float* from = &values[group * kGroupSize];
    std::int8_t* to = &row.codes[group * kGroupSize];
    if (four_bits) row.sub_scales[group] = static_cast<std::int8_t>(best_sub_scale(from, row.scale));
    const float inverse = 1 / (row.scale * static_cast<float>(row.sub_scales[group]));
    for (std::size_t index = 0; index < kGroupSize; ++index) {
      to[index] = static_cast<std::int8_t>(nearest(from[index] * inverse, least, greatest));
    }
  }
  return row;
}

std::uint8_t nibbles(int low, int high) {
  return static_cast<std::uint8_t>((low + kNibbleBias) | (high + kNibbleBias) << 4);
}

void store_int4_tile(const Codes& row, std::uint8_t* tile, std::size_t lane) {
  const std::size_t groups = row.sub_scales.size();
  for (std::size_t group = 0; group < groups; ++group) {
    tile[kTileScaleBytes + group * kTileRows + lane] = row.sub_scales[group];
  }
  std::uint8_t* line = tile + int4_codes_offset(groups) + lane * kQuad;
  for (std::size_t start = 0; start < row.codes.size(); start += 2 * kQuad, line += kLineBytes) {
    for (std::size_t index = 0; index < kQuad; ++index) {
      line[index] = nibbles(row.codes[start + index], row.codes[start + kQuad + index]);
    }
  }
}

void store_int8_tile(const Codes& row, std::uint8_t* tile, std::size_t lane) {
  std::uint8_t* line = tile + kTileScaleBytes + lane * kQuad;
  for (std::size_t start = 0; start < row.codes.size(); start += kQuad, line += kLineBytes) {
    std::memcpy(line, &row.codes[start], kQuad);
  }
}

void store_int4_row(const Codes& row, std::uint8_t* unit) {
  std::uint8_t* out = std::ranges::copy(row.sub_scales, unit + sizeof(float)).out;
  for (std::size_t start = 0; start < row.codes.size(); start += kGroupSize) {
    for (std::size_t index = start; index < start + kGroupSize / 2; ++index) {
      *out++ = nibbles(row.codes[index], row.codes[index + kGroupSize / 2]);
    }
  }
}

}  // namespace

void encode_row(Encoding encoding, std::span<float> values, std::uint8_t* unit, std::size_t lane) {
  const Codes row =
      choose_codes(values, encoding == Encoding::kInt4Tiles || encoding == Encoding::kInt4Rows);

  std::memcpy(unit + lane * sizeof(float), &row.scale, sizeof(float));
  if (encoding == Encoding::kInt4Tiles) store_int4_tile(row, unit, lane);
  if (encoding == Encoding::kInt8Tiles) store_int8_tile(row, unit, lane);
  if (encoding == Encoding::kInt4Rows) store_int4_row(row, unit);
  if (encoding == Encoding::kInt8Rows) std::ranges::copy(row.codes, unit + sizeof(float));

  for (std::size_t start = 0; start < values.size(); start += kGroupSize) {
    const float step = row.scale * static_cast<float>(row.sub_scales[start / kGroupSize]);
    for (std::size_t index = start; index < start + kGroupSize; ++index) {
      values[index] -= step * static_cast<float>(row.codes[index]);
    }
  }
}

}  // namespace sedum
