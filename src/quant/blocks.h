// GGUF's block types: reading them as GGUF packs them, and moving them to and from tiles.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include "quant/block_layout.h"

namespace sedum {

// One block of one row, unpacked. BlockLayout says what it means.
struct Block {
  static constexpr std::array<std::int8_t, 16> kOnes = {1, 1, 1, 1, 1, 1, 1, 1,
                                                        1, 1, 1, 1, 1, 1, 1, 1};

  std::uint16_t scale = 0;
  std::uint16_t floor = 0;
  std::array<std::int8_t, 16> sub_scales = kOnes;
  std::array<std::int8_t, 16> sub_floors = kOnes;
  std::array<std::uint8_t, kLongBlock> codes{};
};

struct BlockType {
  // Files store these names, so they can never change.
  std::string_view rows_name;
  std::string_view tiles_name;
  std::uint32_t gguf_id;
  std::size_t packed_bytes;
  BlockLayout layout;
  void (*unpack)(const std::uint8_t* packed, Block& block);
};

inline constexpr std::size_t kBlockTypeCount = 17;
extern const std::array<BlockType, kBlockTypeCount> kBlockTypes;
// The two that Sedum itself writes.
inline const BlockType& q4_0_type() { return kBlockTypes[0]; }
inline const BlockType& q8_0_type() { return kBlockTypes[4]; }

void decode_block(const BlockLayout& layout, const Block& block, float* out);

// `part` is a tile's part of the block, and starts out as zeros.
void store_in_tile(const BlockLayout& layout, const Block& block, std::size_t lane,
                   std::uint8_t* part);
void load_from_tile(const BlockLayout& layout, const std::uint8_t* part, std::size_t lane,
                    Block& block);

}  // namespace sedum
