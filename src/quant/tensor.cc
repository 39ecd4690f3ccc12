#include "quant/tensor.h"

#include <array>

namespace sedum {
namespace {

// In the order of Encoding. Files store these names, so they can never change.
constexpr std::array<std::string_view, 7> kNames = {
    "f32", "f16", "bf16", "int4-tiles", "int8-tiles", "int4-rows", "int8-rows"};

}  // namespace

std::string_view name_of(Encoding encoding) { return kNames[static_cast<std::size_t>(encoding)]; }

std::optional<Encoding> encoding_named(std::string_view name) {
  for (std::size_t index = 0; index < kNames.size(); ++index) {
    if (kNames[index] == name) return static_cast<Encoding>(index);
  }
  return std::nullopt;
}

std::size_t unit_bytes(Encoding encoding, std::size_t columns) {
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
  }
  return 0;
}

std::size_t encoded_bytes(Encoding encoding, std::size_t rows, std::size_t columns) {
  return divide_up(rows, unit_rows(encoding)) * unit_bytes(encoding, columns);
}

}  // namespace sedum
