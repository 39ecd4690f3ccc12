#include "quant/blocks.h"

#include <cmath>
#include <cstring>

#include "base/bytes.h"
#include "quant/half.h"

namespace sedum {
namespace {

using enum CodeKind;
using Packed = const std::uint8_t*;

std::uint16_t half_at(Packed bytes) { return read_unaligned<std::uint16_t>(bytes); }

// GGUF packs fields by stripes: `Stripe` bytes hold the first `Stripe` values in their lowest bits,
// then the next `Stripe` values above those, and so on. This adds such a plane to the values.
template <std::size_t Bits, std::size_t Stripe>
void add_plane(Packed bytes, std::size_t count, int place, std::uint8_t* values) {
  for (std::size_t done = 0; done < count; bytes += Stripe) {
    for (std::size_t shift = 0; shift < 8 && done < count; shift += Bits, done += Stripe) {
      for (std::size_t index = 0; index < Stripe; ++index) {
        values[done + index] |= (bytes[index] >> shift & ((1 << Bits) - 1)) << place;
      }
    }
  }
}

// Q4_0, Q4_1, Q5_0, Q5_1 and IQ4_NL. Their minimum is added, where a floor is subtracted.
template <bool HasMinimum, bool FiveBits>
void unpack_short(Packed bytes, Block& block) {
  block.scale = half_at(bytes);
  if (HasMinimum) block.floor = half_at(bytes + 2) ^ 0x8000U;
  bytes += HasMinimum ? 4 : 2;
  std::memset(block.codes.data(), 0, kGroupSize);
  if (FiveBits) add_plane<1, 1>(bytes, kGroupSize, 4, block.codes.data());
  add_plane<4, 16>(bytes + (FiveBits ? 4 : 0), kGroupSize, 0, block.codes.data());
}

void unpack_q8_0(Packed bytes, Block& block) {
  block.scale = half_at(bytes);
  std::memcpy(block.codes.data(), bytes + 2, kGroupSize);
}

void unpack_q2_k(Packed bytes, Block& block) {
  block = {.scale = half_at(bytes + 80), .floor = half_at(bytes + 82)};
  for (std::size_t run = 0; run < 16; ++run) {
    block.sub_scales[run] = static_cast<std::int8_t>(bytes[run] & 15);
    block.sub_floors[run] = static_cast<std::int8_t>(bytes[run] >> 4);
  }
  add_plane<2, 32>(bytes + 16, kLongBlock, 0, block.codes.data());
}

void set_biased_sub_scales(std::span<const std::uint8_t> stored, Block& block) {
  for (std::size_t run = 0; run < stored.size(); ++run) {
    block.sub_scales[run] = static_cast<std::int8_t>(stored[run] - 32);
  }
}

void unpack_q3_k(Packed bytes, Block& block) {
  block = {.scale = half_at(bytes + 108)};
  add_plane<1, 32>(bytes, kLongBlock, 2, block.codes.data());
  add_plane<2, 32>(bytes + 32, kLongBlock, 0, block.codes.data());
  std::array<std::uint8_t, 16> scales{};
  add_plane<4, 8>(bytes + 96, scales.size(), 0, scales.data());
  add_plane<2, 4>(bytes + 104, scales.size(), 4, scales.data());
  set_biased_sub_scales(scales, block);
}

// Q4_K and Q5_K. Their first four sub-scales and sub-floors take the low 6 bits of 8 bytes, and the
// other four have their top bits above those, and their low nibbles in 4 more bytes.
template <bool FiveBits>
void unpack_with_floors(Packed bytes, Block& block) {
  block = {.scale = half_at(bytes), .floor = half_at(bytes + 2)};
  for (std::size_t run = 0; run < 4; ++run) {
    const int scale = bytes[4 + run];
    const int floor = bytes[8 + run];
    const int nibbles = bytes[12 + run];
    block.sub_scales[run] = static_cast<std::int8_t>(scale & 63);
    block.sub_floors[run] = static_cast<std::int8_t>(floor & 63);
    block.sub_scales[run + 4] = static_cast<std::int8_t>(scale >> 6 << 4 | (nibbles & 15));
    block.sub_floors[run + 4] = static_cast<std::int8_t>(floor >> 6 << 4 | nibbles >> 4);
  }
  if (FiveBits) add_plane<1, 32>(bytes + 16, kLongBlock, 4, block.codes.data());
  add_plane<4, 32>(bytes + (FiveBits ? 48 : 16), kLongBlock, 0, block.codes.data());
}

void unpack_q6_k(Packed bytes, Block& block) {
  block = {.scale = half_at(bytes + 208)};
  add_plane<4, 64>(bytes, kLongBlock, 0, block.codes.data());
  add_plane<2, 32>(bytes + 128, kLongBlock, 4, block.codes.data());
  std::memcpy(block.sub_scales.data(), bytes + 192, 16);
}

void unpack_iq4_xs(Packed bytes, Block& block) {
  block = {.scale = half_at(bytes)};
  std::array<std::uint8_t, 8> scales{};
  add_plane<2, 1>(bytes + 2, scales.size(), 4, scales.data());
  add_plane<4, 1>(bytes + 4, scales.size(), 0, scales.data());
  set_biased_sub_scales(scales, block);
  add_plane<4, 16>(bytes + 8, kLongBlock, 0, block.codes.data());
}

// TQ1_0 keeps up to five ternary digits in a byte, as a fraction of 256 whose first digit is the
// most significant. A stripe of bytes holds their first digits, then their second, and so on.
void unpack_tq1_0(Packed bytes, Block& block) {
  struct Stripe {
    std::size_t bytes;
    std::size_t digits;
  };
  block = {.scale = half_at(bytes + 52)};
  std::uint8_t* codes = block.codes.data();
  for (const Stripe stripe : {Stripe{32, 5}, Stripe{16, 5}, Stripe{4, 4}}) {
    for (std::size_t index = 0; index < stripe.bytes; ++index) {
      unsigned fraction = *bytes++;
      for (std::size_t digit = 0; digit < stripe.digits; ++digit) {
        codes[digit * stripe.bytes + index] = static_cast<std::uint8_t>(fraction * 3 / 256);
        fraction = fraction * 3 % 256;
      }
    }
    codes += stripe.bytes * stripe.digits;
  }
}

void unpack_tq2_0(Packed bytes, Block& block) {
  block = {.scale = half_at(bytes + 64)};
  add_plane<2, 32>(bytes, kLongBlock, 0, block.codes.data());
}

// A sign is kept as the ternary code 0 or 2.
void unpack_q1_0(Packed bytes, Block& block) {
  block = {.scale = half_at(bytes)};
  add_plane<1, 1>(bytes + 2, 128, 1, block.codes.data());
}

void unpack_q2_0(Packed bytes, Block& block) {
  block = {.scale = half_at(bytes)};
  add_plane<2, 1>(bytes + 2, 64, 0, block.codes.data());
}

// Its scale is a power of two, which is halved because the table is doubled. An f16 holds those
// from 2^-24 to 2^15, so only a block whose weights are all below 4e-7 is rounded, to zeros.
void unpack_mxfp4(Packed bytes, Block& block) {
  block.scale = to_f16(std::ldexp(1.0F, bytes[0] - 128));
  std::memset(block.codes.data(), 0, kGroupSize);
  add_plane<4, 16>(bytes + 1, kGroupSize, 0, block.codes.data());
}

constexpr BlockLayout k_quant(CodeKind kind, int zero = 0) {
  return {.kind = kind, .columns = kLongBlock, .zero = zero, .has_sub_scales = true};
}

constexpr BlockLayout with_floors(BlockLayout layout) {
  layout.has_floors = true;
  return layout;
}

constexpr BlockLayout with_table(BlockLayout layout, const std::int8_t* table) {
  layout.table = table;
  return layout;
}

// Calls visit(column, offset, shift, mask, place) for each plane of each quad of one row. The
// quad's four codes have the bits from `place` up at `shift` in the word at `offset`.
template <typename Visit>
void each_field(const BlockLayout& layout, std::size_t lane, const Visit& visit) {
  const std::size_t low = low_bits_of(layout.kind);
  std::size_t offset = places_of(layout).codes + lane * kQuad;
  for (std::size_t start = 0; start < layout.columns; start += kGroupSize) {
    for (const auto& [bits, place] :
         {std::pair(low, std::size_t{0}), std::pair(bits_of(layout.kind) - low, low)}) {
      for (std::size_t quad = 0; quad < kQuadsPerGroup && bits > 0; ++quad) {
        visit(start + quad * kQuad, offset + quad * bits / 8 * kLineBytes, quad * bits % 8,
              ((1U << bits) - 1) * 0x01010101U, place);
      }
      offset += bits * kLineBytes;
    }
  }
}

// Calls visit(field, offset) for each scale and floor of one row.
template <typename AnyBlock, typename Visit>
void each_scale(const BlockLayout& layout, AnyBlock& block, std::size_t lane, const Visit& visit) {
  const BlockPlaces places = places_of(layout);
  visit(block.scale, 2 * lane);
  if (layout.has_floors) visit(block.floor, places.floors + 2 * lane);
  if (!layout.has_sub_scales) return;
  for (std::size_t run = 0; run < layout.columns / run_of(layout.kind); ++run) {
    visit(block.sub_scales[run], places.sub_scales + run * kTileRows + lane);
    if (layout.has_floors) visit(block.sub_floors[run], places.sub_floors + run * kTileRows + lane);
  }
}

void or_word(std::uint8_t* to, std::uint32_t bits) {
  bits |= read_unaligned<std::uint32_t>(to);
  std::memcpy(to, &bits, sizeof bits);
}

}  // namespace

constinit const std::array<BlockType, kBlockTypeCount> kBlockTypes = {{
    {"q4_0-rows", "q4_0-tiles", 2, 18, {k4Bits, 32, 8}, unpack_short<false, false>},
    {"q4_1-rows", "q4_1-tiles", 3, 20, with_floors({k4Bits, 32}), unpack_short<true, false>},
    {"q5_0-rows", "q5_0-tiles", 6, 22, {k5Bits, 32, 16}, unpack_short<false, true>},
    {"q5_1-rows", "q5_1-tiles", 7, 24, with_floors({k5Bits, 32}), unpack_short<true, true>},
    {"q8_0-rows", "q8_0-tiles", 8, 34, {k8Bits, 32}, unpack_q8_0},
    {"q2_k-rows", "q2_k-tiles", 10, 84, with_floors(k_quant(k2Bits)), unpack_q2_k},
    {"q3_k-rows", "q3_k-tiles", 11, 110, k_quant(k3Bits, 4), unpack_q3_k},
    {"q4_k-rows", "q4_k-tiles", 12, 144, with_floors(k_quant(k4Bits)), unpack_with_floors<false>},
    {"q5_k-rows", "q5_k-tiles", 13, 176, with_floors(k_quant(k5Bits)), unpack_with_floors<true>},
    {"q6_k-rows", "q6_k-tiles", 14, 210, k_quant(k6Bits, 32), unpack_q6_k},
    {"iq4_nl-rows", "iq4_nl-tiles", 20, 18, with_table({kTable, 32}, kIq4Table),
     unpack_short<false, false>},
    {"iq4_xs-rows", "iq4_xs-tiles", 23, 136, with_table(k_quant(kTable), kIq4Table), unpack_iq4_xs},
    {"tq1_0-rows", "tq1_0-tiles", 34, 54, {k2Bits, 256, 1}, unpack_tq1_0},
    {"tq2_0-rows", "tq2_0-tiles", 35, 66, {k2Bits, 256, 1}, unpack_tq2_0},
    {"mxfp4-rows", "mxfp4-tiles", 39, 17, with_table({kTable, 32}, kFp4Table), unpack_mxfp4},
    {"q1_0-rows", "q1_0-tiles", 41, 18, {k2Bits, 128, 1}, unpack_q1_0},
    {"q2_0-rows", "q2_0-tiles", 42, 18, {k2Bits, 64, 1}, unpack_q2_0},
}};

void decode_block(const BlockLayout& layout, const Block& block, float* out) {
  const std::size_t size = run_of(layout.kind);
  for (std::size_t run = 0; run < layout.columns / size; ++run) {
    const float step = from_f16(block.scale) * static_cast<float>(block.sub_scales[run]);
    const float floor = from_f16(block.floor) * static_cast<float>(block.sub_floors[run]);
    for (std::size_t index = run * size; index < (run + 1) * size; ++index) {
      const std::uint8_t code = block.codes[index];
      const int value =
          layout.kind == kTable ? +layout.table[code] : +static_cast<std::int8_t>(code);
      out[index] = step * static_cast<float>(value - layout.zero) - floor;
    }
  }
}

void store_in_tile(const BlockLayout& layout, const Block& block, std::size_t lane,
                   std::uint8_t* part) {
  each_scale(layout, block, lane, [&](const auto& field, std::size_t offset) {
    std::memcpy(part + offset, &field, sizeof field);
  });
  each_field(layout, lane, [&](auto column, auto offset, auto shift, auto mask, auto place) {
    const auto quad = read_unaligned<std::uint32_t>(&block.codes[column]);
    or_word(part + offset, (quad >> place & mask) << shift);
  });
}

void load_from_tile(const BlockLayout& layout, const std::uint8_t* part, std::size_t lane,
                    Block& block) {
  each_scale(layout, block, lane, [&](auto& field, std::size_t offset) {
    std::memcpy(&field, part + offset, sizeof field);
  });
  std::memset(block.codes.data(), 0, layout.columns);
  each_field(layout, lane, [&](auto column, auto offset, auto shift, auto mask, auto place) {
    const auto word = read_unaligned<std::uint32_t>(part + offset);
    or_word(&block.codes[column], (word >> shift & mask) << place);
  });
}

}  // namespace sedum
