// The block encodings, which keep the codes and scales of GGUF's types as they are.
// docs/internals/format.md draws them. Kernels include this, so it holds only constants and
// functions of internal linkage.
#pragma once

#include <cstddef>
#include <cstdint>

#include "quant/layout.h"

namespace sedum {

// How a code is stored, and how many neighbours share its scale.
enum class CodeKind { k2Bits, k3Bits, k4Bits, k5Bits, k6Bits, k8Bits, kTable };
inline constexpr std::size_t kCodeKinds = 7;

static constexpr std::size_t bits_of(CodeKind kind) {
  constexpr std::size_t kBits[kCodeKinds] = {2, 3, 4, 5, 6, 8, 4};
  return kBits[static_cast<std::size_t>(kind)];
}

static constexpr std::size_t run_of(CodeKind kind) {
  const bool halved =
      kind == CodeKind::k2Bits || kind == CodeKind::k3Bits || kind == CodeKind::k6Bits;
  return halved ? kGroupSize / 2 : kGroupSize;
}

// Codes are split into planes of 8, 4, 2 or 1 bits. The first holds this many of the lowest.
static constexpr std::size_t low_bits_of(CodeKind kind) {
  const std::size_t bits = bits_of(kind);
  return bits == 8 ? 8 : bits >= 4 ? 4 : 2;
}

// What the codes of kTable stand for. Those of k8Bits are signed, and the rest are unsigned.
inline constexpr std::size_t kTableCodes = 16;
static constexpr std::int8_t kIq4Table[kTableCodes] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                                       1,    13,   25,  38,  53,  69,  89,  113};
// Twice the values of a 4-bit float, E2M1.
static constexpr std::int8_t kFp4Table[kTableCodes] = {0, 1,  2,  3,  4,  6,  8,  12,
                                                       0, -1, -2, -3, -4, -6, -8, -12};

inline constexpr std::size_t kLongBlock = 256;

// A weight is  scale x sub-scale x (code - zero) - floor x sub-floor.  A block has an f16 scale and
// perhaps an f16 floor. If it has the other two, it has a byte of each for each run.
struct BlockLayout {
  CodeKind kind;
  std::size_t columns;  // Whole groups, and at most kLongBlock.
  int zero = 0;
  bool has_floors = false;
  bool has_sub_scales = false;
  const std::int8_t* table = nullptr;  // For kTable.
};

// A tile's part of one block is these in order, each with the tile's rows innermost.
struct BlockPlaces {
  std::size_t floors;
  std::size_t sub_scales;
  std::size_t sub_floors;
  std::size_t codes;  // For each group, a line for each bit.
  std::size_t end;
};

static constexpr BlockPlaces places_of(const BlockLayout& layout) {
  const std::size_t halves = kTileRows * sizeof(std::uint16_t);
  const std::size_t bytes =
      layout.has_sub_scales ? layout.columns / run_of(layout.kind) * kTileRows : 0;
  const std::size_t copies = layout.has_floors ? 2 : 1;
  const std::size_t codes = copies * (halves + bytes);
  return {halves, copies * halves, copies * halves + bytes, codes,
          codes + layout.columns / kGroupSize * bits_of(layout.kind) * kLineBytes};
}

}  // namespace sedum
