// The ways in which a weight can be stored, and one descriptor that says what each is like.
//
// Code that handles weights asks the descriptor, and does not test for particular encodings. So a
// new one is a row in encoding.cc, its scalar definition in decode.cc, and its kernels.
#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "base/bytes.h"
#include "quant/blocks.h"
#include "quant/layout.h"

namespace sedum {

enum class Encoding {
  kF32,
  kF16,
  kBf16,
  // In the order of kIntegerFormats.
  kInt3Tiles,
  kInt4Tiles,
  kInt5Tiles,
  kInt6Tiles,
  kInt8Tiles,
  kInt4Rows,
  kInt8Rows,
  kComputed,  // Only while converting: rows come from a RowSource.
  // Each of these is the first of a range, in the order of kBlockTypes.
  kBlockRows,  // As GGUF packs them.
  kBlockTiles = kBlockRows + kBlockTypeCount,
  kEnd = kBlockTiles + kBlockTypeCount,
};

// At most one of `float_bytes`, `integers` and `blocks` is set.
struct EncodingInfo {
  std::string_view name;  // Files store it, so it can never change.
  // Tiles interleave kTileRows rows, for multiplying. Otherwise rows lie apart, for gathering.
  bool is_tiled = false;
  std::size_t float_bytes = 0;
  const IntegerFormat* integers = nullptr;  // One of Sedum's own formats.
  const BlockType* blocks = nullptr;        // One of GGUF's types.
};

EncodingInfo info_of(Encoding encoding);
std::optional<Encoding> encoding_named(std::string_view name);
Encoding rows_encoding(const BlockType& type);
Encoding tiles_encoding(const BlockType& type);
Encoding tiles_encoding(const IntegerFormat& format);

inline std::string_view name_of(Encoding encoding) { return info_of(encoding).name; }
inline bool is_float(Encoding encoding) { return info_of(encoding).float_bytes > 0; }
inline bool is_tiled(Encoding encoding) { return info_of(encoding).is_tiled; }
// Sedum's own formats hold smoothed weights after a Hadamard transform, as Tensor describes.
inline bool uses_hadamard(Encoding encoding) { return info_of(encoding).integers != nullptr; }

// What a matrix product takes its activations as.
enum class ActivationFormat {
  kFloats,
  kInt8PerRow,    // Smoothed and transformed, with one scale for each row.
  kInt8PerGroup,  // As they are, with a scale for each kGroupSize of them.
};
ActivationFormat activation_format(Encoding weight);

// Whether a row of this width is a whole number of any blocks that the encoding has.
bool fits_blocks(Encoding encoding, std::size_t columns);

// Rows are stored in units, which are tiles or single rows.
inline std::size_t unit_rows(Encoding encoding) { return is_tiled(encoding) ? kTileRows : 1; }
std::size_t unit_bytes(Encoding encoding, std::size_t columns);
// Where sizes have 32 bits, this may be SIZE_MAX, which no file or allocation can match.
std::size_t encoded_bytes(Encoding encoding, std::size_t rows, std::size_t columns);

// Sedum's own formats pad each row with zeros to this width.
constexpr std::size_t padded_width(std::size_t columns) { return round_up(columns, kGroupSize); }

// The largest block of the Hadamard transform that divides `width`.
constexpr std::size_t hadamard_block_for(std::size_t width) {
  std::size_t block = kMaxHadamardBlock;
  while (width % block != 0) block /= 2;
  return block;
}

}  // namespace sedum
