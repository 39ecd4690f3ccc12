#include "quant/tensor.h"

#include <array>

namespace sedum {
namespace {

// In the order of Encoding. Files store these names, so they can never change.
constexpr std::array<std::string_view, 8> kNames = {
    "f32", "f16", "bf16", "int4-tiles", "int8-tiles", "int4-rows", "int8-rows", "computed"};

constexpr std::size_t number_of(Encoding encoding) { return static_cast<std::size_t>(encoding); }

}  // namespace

const BlockType* block_type_of(Encoding encoding) {
  if (encoding < Encoding::kBlockRows) return nullptr;
  return &kBlockTypes[(number_of(encoding) - number_of(Encoding::kBlockRows)) % kBlockTypeCount];
}

Encoding rows_encoding(const BlockType& type) {
  return static_cast<Encoding>(number_of(Encoding::kBlockRows) + (&type - kBlockTypes.data()));
}

Encoding tiles_encoding(const BlockType& type) {
  return static_cast<Encoding>(number_of(rows_encoding(type)) + kBlockTypeCount);
}

std::string_view name_of(Encoding encoding) {
  const BlockType* type = block_type_of(encoding);
  if (type == nullptr) return kNames[number_of(encoding)];
  return is_tiled(encoding) ? type->tiles_name : type->rows_name;
}

std::optional<Encoding> encoding_named(std::string_view name) {
  for (std::size_t index = 0; index < number_of(Encoding::kEnd); ++index) {
    const auto encoding = static_cast<Encoding>(index);
    if (encoding != Encoding::kComputed && name_of(encoding) == name) return encoding;
  }
  return std::nullopt;
}

bool fits_blocks(Encoding encoding, std::size_t columns) {
  const BlockType* type = block_type_of(encoding);
  return type == nullptr || columns % type->layout.columns == 0;
}

std::size_t unit_bytes(Encoding encoding, std::size_t columns) {
  if (const BlockType* type = block_type_of(encoding)) {
    return columns / type->layout.columns *
           (is_tiled(encoding) ? places_of(type->layout).end : type->packed_bytes);
  }
  const std::size_t groups = divide_up(columns, kGroupSize);
  switch (encoding) {
    case Encoding::kF32:
      return columns * 4;
    case Encoding::kF16:
    case Encoding::kBf16:
      return columns * 2;
    case Encoding::kInt4Tiles:
      return int4_tile_bytes(groups);
    case Encoding::kInt8Tiles:
      return int8_tile_bytes(groups);
    case Encoding::kInt4Rows:
      return sizeof(float) + groups + groups * kGroupSize / 2;
    case Encoding::kInt8Rows:
      return sizeof(float) + groups * kGroupSize;
    default:
      return 0;
  }
}

std::size_t encoded_bytes(Encoding encoding, std::size_t rows, std::size_t columns) {
  return divide_up(rows, unit_rows(encoding)) * unit_bytes(encoding, columns);
}

}  // namespace sedum
