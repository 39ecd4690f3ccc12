// A view of one weight, in whatever encoding it was stored. Quantisation belongs to the weight:
// graphs and families never see it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/bytes.h"
#include "base/result.h"
#include "quant/blocks.h"
#include "quant/layout.h"

namespace sedum {

enum class Encoding {
  kF32,
  kF16,
  kBf16,
  kInt4Tiles,  // For multiplying.
  kInt8Tiles,
  kInt4Rows,  // For gathering.
  kInt8Rows,
  kComputed,  // Only while converting: rows come from a RowSource.
  // Each of these is the first of a range, in the order of kBlockTypes.
  kBlockRows,  // As GGUF packs them.
  kBlockTiles = kBlockRows + kBlockTypeCount,
  kEnd = kBlockTiles + kBlockTypeCount,
};

// Null for any other encoding.
const BlockType* block_type_of(Encoding encoding);
Encoding rows_encoding(const BlockType& type);
Encoding tiles_encoding(const BlockType& type);

std::string_view name_of(Encoding encoding);
std::optional<Encoding> encoding_named(std::string_view name);

constexpr bool is_float(Encoding encoding) { return encoding <= Encoding::kBf16; }
constexpr bool is_rotated(Encoding encoding) {
  return encoding >= Encoding::kInt4Tiles && encoding <= Encoding::kInt8Rows;
}
constexpr bool is_tiled(Encoding encoding) {
  return encoding == Encoding::kInt4Tiles || encoding == Encoding::kInt8Tiles ||
         encoding >= Encoding::kBlockTiles;
}

// Whether a row of this width is a whole number of any blocks that the encoding has.
bool fits_blocks(Encoding encoding, std::size_t columns);

// Rows are stored in units, which are tiles or single rows.
constexpr std::size_t unit_rows(Encoding encoding) { return is_tiled(encoding) ? kTileRows : 1; }
std::size_t unit_bytes(Encoding encoding, std::size_t columns);
std::size_t encoded_bytes(Encoding encoding, std::size_t rows, std::size_t columns);

// Rotated encodings pad each row with zeros to this width.
constexpr std::size_t padded_width(std::size_t columns) { return round_up(columns, kGroupSize); }

// The largest block of the rotation that divides `width`.
constexpr std::size_t rotation_for(std::size_t width) {
  std::size_t block = kMaxRotation;
  while (width % block != 0) block /= 2;
  return block;
}

// The int32 sums of the kernels are exact up to this width.
inline constexpr std::size_t kMaxColumns = std::size_t{1} << 17;
inline constexpr std::size_t kMaxRows = std::size_t{1} << 24;

// A weight that is worked out a row at a time, so that it never takes memory. Any thread may ask.
class RowSource {
 public:
  virtual ~RowSource() = default;
  virtual void write_row(std::size_t row, float* out) const = 0;
};

// Rotated encodings hold H(W / d) for each row W, and are multiplied by H(d * x).
struct Tensor {
  Encoding encoding = Encoding::kF32;
  std::size_t rows = 0;
  std::size_t columns = 0;
  const std::uint8_t* data = nullptr;
  std::size_t rotation = 0;                // The block of H; zero if it is not rotated.
  const float* balance = nullptr;          // d, of the padded width; null if it is not rotated.
  const std::uint8_t* residual = nullptr;  // What `data` left over, as kInt4Rows; optional.
  const RowSource* computed = nullptr;

  std::size_t bytes() const { return encoded_bytes(encoding, rows, columns); }
  // For vectors, which are always aligned f32.
  const float* floats() const { return reinterpret_cast<const float*>(data); }
  Tensor residual_plane() const {
    return {Encoding::kInt4Rows, rows, columns, residual, rotation, balance};
  }
};

// Tensors by name: a model file, or a checkpoint that is being converted.
class TensorSource {
 public:
  virtual ~TensorSource() = default;
  // Fails with kNotFound if there is none. A vector has one row.
  virtual Result<Tensor> tensor(std::string_view name) const = 0;
};

}  // namespace sedum
