#include "quant/decode.h"

#include <array>
#include <cmath>
#include <cstring>

#include "quant/half.h"

namespace sedum {
namespace {

constexpr std::size_t kHalfGroup = kGroupSize / 2;

float low_code(std::uint8_t byte) { return static_cast<float>((byte & 15) - kNibbleBias); }
float high_code(std::uint8_t byte) { return static_cast<float>((byte >> 4) - kNibbleBias); }
float signed_value(std::uint8_t byte) { return static_cast<std::int8_t>(byte); }

// Each of these decodes one group of a row, given the unit that holds the row.
template <IntegerFormat Format>
void sub_scaled_tile_group(const std::uint8_t* tile, std::size_t groups, std::size_t lane,
                           std::size_t group, float* out) {
  const float step = static_cast<float>(sub_scale_in_tile(Format, tile, lane, group)) *
                     read_unaligned<float>(tile + lane * sizeof(float));
  const std::uint8_t* lines =
      tile + tile_codes_offset(Format, groups) + group * tile_group_bytes(Format) + lane * kQuad;
  for (std::size_t quad = 0; quad < kQuadsPerGroup; ++quad) {
    std::array<int, kQuad> codes{};
    for (std::size_t done = 0; done < Format.bits;) {
      const CodeField field = code_field(Format.bits, quad, done);
      for (std::size_t index = 0; index < kQuad; ++index) {
        const int shifted = lines[field.line * kLineBytes + index] >> field.first_bit;
        codes[index] |= (shifted & ((1 << field.bits) - 1)) << done;
      }
      done += field.bits;
    }
    for (const int code : codes) *out++ = step * static_cast<float>(code + Format.least_code);
  }
}

void int8_tile_group(const std::uint8_t* tile, std::size_t lane, std::size_t group, float* out) {
  const auto scale = read_unaligned<float>(tile + lane * sizeof(float));
  const std::uint8_t* codes =
      tile + kTileScaleBytes + group * kQuadsPerGroup * kLineBytes + lane * kQuad;
  for (std::size_t index = 0; index < kGroupSize; ++index) {
    out[index] = scale * signed_value(codes[index / kQuad * kLineBytes + index % kQuad]);
  }
}

void int4_row_group(const std::uint8_t* row, std::size_t groups, std::size_t group, float* out) {
  const float step = signed_value(row[sizeof(float) + group]) * read_unaligned<float>(row);
  const auto codes = read_unaligned<std::array<std::uint8_t, kHalfGroup>>(
      row + sizeof(float) + groups + group * kHalfGroup);
  for (std::size_t index = 0; index < kHalfGroup; ++index) {
    out[index] = step * low_code(codes[index]);
    out[index + kHalfGroup] = step * high_code(codes[index]);
  }
}

void int8_row_group(const std::uint8_t* row, std::size_t group, float* out) {
  const auto scale = read_unaligned<float>(row);
  const std::uint8_t* codes = row + sizeof(float) + group * kGroupSize;
  for (std::size_t index = 0; index < kGroupSize; ++index) {
    out[index] = scale * signed_value(codes[index]);
  }
}

const std::uint8_t* unit_of(const Tensor& tensor, std::size_t row) {
  return tensor.data +
         row / unit_rows(tensor.encoding) * unit_bytes(tensor.encoding, tensor.columns);
}

void decode_blocks(const Tensor& tensor, std::size_t row, float* out) {
  const BlockType& type = *info_of(tensor.encoding).blocks;
  const std::uint8_t* bytes = unit_of(tensor, row);
  const std::size_t stride = unit_bytes(tensor.encoding, type.layout.columns);
  Block block;
  for (std::size_t start = 0; start < tensor.columns; start += type.layout.columns) {
    if (is_tiled(tensor.encoding)) {
      load_from_tile(type.layout, bytes, row % kTileRows, block);
    } else {
      type.unpack(bytes, block);
    }
    decode_block(type.layout, block, out + start);
    bytes += stride;
  }
}

}  // namespace

int sub_scale_in_tile(const IntegerFormat& format, const std::uint8_t* tile, std::size_t lane,
                      std::size_t group) {
  const std::uint8_t byte = tile[tile_sub_scales_offset(format, group) + lane];
  if (format.sub_scale_bits == 8) return static_cast<std::int8_t>(byte);
  return (byte >> (group % 2 * 4) & 15) - kSubScaleBias;
}

void hadamard(std::span<float> values, std::size_t block) {
  for (std::size_t stride = 1; stride < block; stride *= 2) {
    for (std::size_t start = 0; start < values.size(); start += 2 * stride) {
      for (std::size_t index = start; index < start + stride; ++index) {
        const float low = values[index];
        const float high = values[index + stride];
        values[index] = low + high;
        values[index + stride] = low - high;
      }
    }
  }
  const float scale = 1 / std::sqrt(static_cast<float>(block));
  for (float& value : values) value *= scale;
}

void decode_row(const Tensor& tensor, std::size_t row, float* out) {
  const std::uint8_t* unit = unit_of(tensor, row);
  const std::size_t groups = divide_up(tensor.columns, kGroupSize);
  const std::size_t lane = row % kTileRows;
  const auto each_group = [&](const auto& decode) {
    for (std::size_t group = 0; group < groups; ++group) decode(group, out + group * kGroupSize);
  };
  const auto each_tile_group = [&](const auto& decode) {
    each_group([&](auto group, float* to) { decode(unit, groups, lane, group, to); });
  };
  const auto each_half = [&](const auto& widen) {
    for (std::size_t column = 0; column < tensor.columns; ++column) {
      out[column] = widen(read_unaligned<std::uint16_t>(unit + 2 * column));
    }
  };

  switch (tensor.encoding) {
    case Encoding::kF32:
      std::memcpy(out, unit, tensor.columns * sizeof(float));
      return;
    case Encoding::kF16:
      return each_half(from_f16);
    case Encoding::kBf16:
      return each_half(from_bf16);
    case Encoding::kInt3Tiles:
      return each_tile_group(sub_scaled_tile_group<kInt3Format>);
    case Encoding::kInt4Tiles:
      return each_tile_group(sub_scaled_tile_group<kInt4Format>);
    case Encoding::kInt5Tiles:
      return each_tile_group(sub_scaled_tile_group<kInt5Format>);
    case Encoding::kInt6Tiles:
      return each_tile_group(sub_scaled_tile_group<kInt6Format>);
    case Encoding::kInt8Tiles:
      return each_group([&](auto group, float* to) { int8_tile_group(unit, lane, group, to); });
    case Encoding::kInt4Rows:
      return each_group([&](auto group, float* to) { int4_row_group(unit, groups, group, to); });
    case Encoding::kInt8Rows:
      return each_group([&](auto group, float* to) { int8_row_group(unit, group, to); });
    case Encoding::kComputed:
      return tensor.computed->write_row(tensor.first_computed_row + row, out);
    default:
      return decode_blocks(tensor, row, out);
  }
}

void decode_planes(const Tensor& tensor, std::size_t row, float* out) {
  decode_row(tensor, row, out);
  if (tensor.residual == nullptr) return;
  const std::size_t width = padded_width(tensor.columns);
  const std::uint8_t* unit = unit_of(tensor.residual_plane(), row);
  std::array<float, kGroupSize> rest{};
  for (std::size_t start = 0; start < width; start += kGroupSize) {
    int4_row_group(unit, width / kGroupSize, start / kGroupSize, rest.data());
    for (std::size_t index = 0; index < kGroupSize; ++index) out[start + index] += rest[index];
  }
}

void restore_row(const Tensor& tensor, std::size_t row, float* out) {
  if (!uses_hadamard(tensor.encoding)) return decode_row(tensor, row, out);
  decode_planes(tensor, row, out);
  const std::size_t width = padded_width(tensor.columns);
  hadamard({out, width}, tensor.hadamard_block);
  for (std::size_t column = 0; column < width; ++column) out[column] *= tensor.smoothing[column];
}

}  // namespace sedum
