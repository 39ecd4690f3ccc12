#include "quant/encoding.h"

#include <array>

namespace sedum {
namespace {

constexpr std::size_t number_of(Encoding encoding) { return static_cast<std::size_t>(encoding); }

// In the order of Encoding. GGUF's types have their own table, kBlockTypes.
constexpr std::array<EncodingInfo, number_of(Encoding::kBlockRows)> kEncodings = {{
    {.name = "f32", .float_bytes = 4},
    {.name = "f16", .float_bytes = 2},
    {.name = "bf16", .float_bytes = 2},
    {.name = "int3-tiles", .is_tiled = true, .integers = &kInt3Format},
    {.name = "int4-tiles", .is_tiled = true, .integers = &kInt4Format},
    {.name = "int5-tiles", .is_tiled = true, .integers = &kInt5Format},
    {.name = "int6-tiles", .is_tiled = true, .integers = &kInt6Format},
    {.name = "int8-tiles", .is_tiled = true, .integers = &kInt8Format},
    {.name = "int4-rows", .integers = &kInt4Format},
    {.name = "int8-rows", .integers = &kInt8Format},
    {.name = "computed"},
}};

}  // namespace

EncodingInfo info_of(Encoding encoding) {
  if (number_of(encoding) < kEncodings.size()) return kEncodings[number_of(encoding)];
  const BlockType& type = kBlockTypes[(number_of(encoding) - kEncodings.size()) % kBlockTypeCount];
  const bool tiled = encoding >= Encoding::kBlockTiles;
  return {.name = tiled ? type.tiles_name : type.rows_name, .is_tiled = tiled, .blocks = &type};
}

std::optional<Encoding> encoding_named(std::string_view name) {
  for (std::size_t index = 0; index < number_of(Encoding::kEnd); ++index) {
    const auto encoding = static_cast<Encoding>(index);
    if (encoding != Encoding::kComputed && name_of(encoding) == name) return encoding;
  }
  return std::nullopt;
}

Encoding rows_encoding(const BlockType& type) {
  return static_cast<Encoding>(number_of(Encoding::kBlockRows) + (&type - kBlockTypes.data()));
}

Encoding tiles_encoding(const BlockType& type) {
  return static_cast<Encoding>(number_of(rows_encoding(type)) + kBlockTypeCount);
}

Encoding tiles_encoding(const IntegerFormat& format) {
  return static_cast<Encoding>(number_of(Encoding::kInt3Tiles) + format.index);
}

ActivationFormat activation_format(Encoding weight) {
  const EncodingInfo info = info_of(weight);
  if (!info.is_tiled) return ActivationFormat::kFloats;
  return info.blocks == nullptr ? ActivationFormat::kInt8PerRow : ActivationFormat::kInt8PerGroup;
}

bool fits_blocks(Encoding encoding, std::size_t columns) {
  const BlockType* type = info_of(encoding).blocks;
  return type == nullptr || columns % type->layout.columns == 0;
}

std::size_t unit_bytes(Encoding encoding, std::size_t columns) {
  const EncodingInfo info = info_of(encoding);
  if (const IntegerFormat* format = info.integers) {
    const std::size_t groups = divide_up(columns, kGroupSize);
    return info.is_tiled ? tile_bytes(*format, groups) : row_bytes_in(*format, groups);
  }
  if (const BlockType* type = info.blocks) {
    return columns / type->layout.columns *
           (info.is_tiled ? places_of(type->layout).end : type->packed_bytes);
  }
  return columns * info.float_bytes;
}

std::size_t encoded_bytes(Encoding encoding, std::size_t rows, std::size_t columns) {
  return saturated_product(divide_up(rows, unit_rows(encoding)), unit_bytes(encoding, columns));
}

}  // namespace sedum
