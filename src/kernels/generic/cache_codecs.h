// How each encoding of the KV cache stores keys and values, and how attention.h multiplies by them.
// Keys and values each have one f32 scale for a position and head, where llama.cpp's q8_0 cache has
// one for every 32 channels. So an int8 dot product runs over a whole head with no float work.
//
// Both products of attention broadcast one 32-bit word of the left operand and multiply it by a
// vector of the right. A step is what one word holds: four int8 values, or one float. Q K' sums
// over channels, so a block's keys are stored as [step of channels][position]. P V sums over
// positions, so its values are stored as [step of positions][channel]. Neither product needs a
// horizontal sum.
#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/table.h"

namespace sedum {

// The right operand of a product: keys in Q K', and values in P V.
enum class CacheOperand { kKeys, kValues };

struct QueryHeader {
  float scale;           // The query's own scale x the attention scale x log2(e).
  std::uint32_t offset;  // The initial sum, which cancels the bias of stored keys.
};

inline constexpr std::size_t kValueScalesOffset = kBlockPositions * sizeof(float);
inline constexpr std::size_t kKeysOffset = 2 * kValueScalesOffset;

static inline void store_scales(std::uint8_t* block, std::size_t slot, float key, float value) {
  __builtin_memcpy(block + slot * sizeof(float), &key, sizeof key);
  __builtin_memcpy(block + kValueScalesOffset + slot * sizeof(float), &value, sizeof value);
}

// An int8 cache, multiplied in integers. x86 needs one unsigned operand in each product: keys are
// stored plus 128 there, and softmax weights are quantised to 0..127.
//
// Values may have 4 bits, and a word then holds two steps. A nibble is read as the top half of a
// byte whose lower half is 8, which gives 16 levels that lie evenly about zero.
template <typename Isa, std::size_t ValueBits>
struct Int8DotCodec {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;
  using Sums = Ints;
  static constexpr std::size_t kElementBytes = 1;
  static constexpr std::size_t kStep = kQuad;
  static constexpr std::size_t kStepsAtOnce = V::kQuadsAtOnce;
  static constexpr std::size_t kLeftBytes = 1;
  static constexpr std::size_t kValueStepsPerWord = 8 / ValueBits;
  static constexpr std::size_t kWordPositions = kValueStepsPerWord * kQuad;
  static constexpr float kValueRange = ValueBits == 8 ? 127 : 128;

  // Where a position's values are: their first word, and their lowest bit in each.
  static std::size_t values_offset(std::size_t slot, std::size_t head_dim) {
    return kKeysOffset + (kBlockPositions + slot / kWordPositions * kQuad) * head_dim;
  }
  static std::uint32_t values_shift(std::size_t slot) {
    return slot % kQuad * 8 + slot % kWordPositions / kQuad * ValueBits;
  }

  static SEDUM_INLINE Ints value_codes(Floats values, Floats inverse) {
    if constexpr (ValueBits == 8) return V::to_codes(values, inverse) & 0xFFU;
    const Floats place = V::fma(values, inverse * (1.0F / 16), V::splat(-0.5F));
    return V::to_codes(V::min(V::max(place, V::splat(-8)), V::splat(7)), V::splat(1)) & 0xFU;
  }

  static void append(const float* key, const float* value, std::size_t head_dim,
                     std::uint8_t* block, std::size_t slot) {
    const float key_absmax = V::absmax_of(key, head_dim);
    const float value_absmax = V::absmax_of(value, head_dim);
    store_scales(block, slot, key_absmax / 127, value_absmax / kValueRange);
    const Floats key_inverse = V::inverse_scale(key_absmax, 127);
    const Floats value_inverse = V::inverse_scale(value_absmax, kValueRange);

    std::uint8_t* keys = block + kKeysOffset + slot * kQuad;
    std::uint8_t* values = block + values_offset(slot, head_dim);
    const std::uint32_t shift = values_shift(slot);
    const std::uint32_t mask = ((1U << ValueBits) - 1) << shift;
    for (std::size_t start = 0; start < head_dim; start += kHeadDimUnit) {
      std::uint8_t key_codes[kHeadDimUnit];
      SEDUM_UNROLL
      for (std::size_t offset = 0; offset < kHeadDimUnit; offset += V::kLanes) {
        const std::size_t index = start + offset;
        V::store_low_bytes(key_codes + offset,
                           V::to_codes(V::load(key + index), key_inverse) + V::kDotBias);
        const Ints codes = value_codes(V::load(value + index), value_inverse);
        const Ints other_positions = V::load_ints(values + index * kQuad) & ~mask;
        V::store_ints(values + index * kQuad, other_positions | (codes << shift));
      }
      SEDUM_UNROLL
      for (std::size_t offset = 0; offset < kHeadDimUnit; offset += kQuad) {
        __builtin_memcpy(keys + (start + offset) * kBlockPositions, key_codes + offset, kQuad);
      }
    }
  }

  static void read(const std::uint8_t* block, std::size_t slot, std::size_t head_dim, float* key,
                   float* value) {
    const auto* scales = reinterpret_cast<const float*>(block) + slot;
    const float key_scale = scales[0];
    const float value_scale = scales[kBlockPositions];
    const std::uint8_t* keys = block + kKeysOffset + slot * kQuad;
    const std::uint8_t* values = block + values_offset(slot, head_dim) + slot % kQuad;
    for (std::size_t index = 0; index < head_dim; ++index) {
      const std::uint8_t code = keys[index / kQuad * kQuad * kBlockPositions + index % kQuad];
      key[index] = key_scale * static_cast<std::int8_t>(code - V::kDotBias);
      std::uint8_t byte = values[index * kQuad];
      if constexpr (ValueBits == 4) byte = (byte >> values_shift(slot) % 8) << 4 | 8;
      value[index] = value_scale * static_cast<std::int8_t>(byte);
    }
  }

  static void encode_query(const float* query, std::size_t head_dim, float scale,
                           std::uint8_t* out) {
    // AVX2 adds two products of a key (up to 255) and a code in 16 bits. Scaling so that the sum of
    // each pair of codes is also within 127 keeps that from saturating.
    Ints maxima{};
    for (std::size_t index = 0; index < head_dim; index += V::kLanes) {
      const Floats value = V::load(query + index);
      Floats neighbour;
      if constexpr (V::kLanes == 1) {
        neighbour = query[index ^ 1];
      } else {
        neighbour = V::template swap_lanes<1>(value);
      }
      maxima = V::update_absmax(V::update_absmax(maxima, value), value + neighbour);
    }
    const float absmax = V::reduce_absmax(maxima);
    const Floats inverse = V::inverse_scale(absmax, 127);
    Ints sums{};
    for (std::size_t index = 0; index < head_dim; index += V::kLanes) {
      const Ints codes = V::to_codes(V::load(query + index), inverse);
      V::store_low_bytes(out + kQueryHeaderBytes + index, codes);
      sums += codes;
    }
    const QueryHeader header{absmax / 127 * scale * kLog2E, 0 - V::reduce_sum(sums) * V::kDotBias};
    __builtin_memcpy(out, &header, sizeof header);
  }

  // Encodes one block of softmax weights, and returns their scale.
  static SEDUM_INLINE float encode_weights(const float* weights, std::uint8_t* out) {
    const float absmax = V::absmax_of(weights, kBlockPositions);
    const Floats inverse = V::inverse_scale(absmax, 127);
    SEDUM_UNROLL
    for (std::size_t index = 0; index < kBlockPositions; index += V::kLanes) {
      V::store_low_bytes(out + index, V::to_codes(V::load(weights + index), inverse));
    }
    return absmax * (1.0F / 127);
  }

  static SEDUM_INLINE auto load_left(const std::uint8_t* from, std::size_t step) {
    return V::quad_of(from, step);
  }

  template <CacheOperand Right>
  static SEDUM_INLINE Sums load_right(const std::uint8_t* from, std::size_t step) {
    const Ints word = V::load_ints(from);
    if constexpr (Right == CacheOperand::kKeys || ValueBits == 8) return word;
    return ((step % 2 == 0 ? word << 4 : word) & 0xF0F0F0F0U) | 0x08080808U;
  }

  static SEDUM_INLINE Sums start(std::uint32_t offset) { return V::splat_int(offset); }
  static SEDUM_INLINE Floats finish(Sums sums) { return V::to_floats(sums); }

  template <CacheOperand Right>
  static SEDUM_INLINE Sums multiply_add(Sums sums, auto left, Sums right) {
    return Right == CacheOperand::kKeys ? V::dot(sums, right, left) : V::dot(sums, left, right);
  }
};

// An f32 or int16 cache, multiplied in floats.
template <typename Isa, typename Element>
struct FloatMathCodec {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  using Sums = Floats;
  static constexpr std::size_t kElementBytes = sizeof(Element);
  static constexpr std::size_t kStep = 1;
  static constexpr std::size_t kStepsAtOnce = 1;
  static constexpr std::size_t kLeftBytes = sizeof(float);
  static constexpr std::size_t kValueStepsPerWord = 1;
  static constexpr bool kIsF32 = kElementBytes == sizeof(float);

  // Stores one key or value, `stride` elements apart, and returns its scale.
  static float encode(const float* values, std::size_t size, Element* out, std::size_t stride) {
    const float absmax = V::absmax_of(values, size);
    const bool usable = absmax > 1e-30F && absmax < __builtin_inff();
    for (std::size_t index = 0; index < size; ++index) {
      if constexpr (kIsF32) {
        out[index * stride] = values[index];
      } else {
        const float code = usable ? values[index] * (32767 / absmax) : 0;
        out[index * stride] = static_cast<Element>((code + V::kRoundingMagic) - V::kRoundingMagic);
      }
    }
    return kIsF32 ? 1 : absmax / 32767;
  }

  static void append(const float* key, const float* value, std::size_t head_dim,
                     std::uint8_t* block, std::size_t slot) {
    auto* keys = reinterpret_cast<Element*>(block + kKeysOffset);
    Element* values = keys + kBlockPositions * head_dim;
    store_scales(block, slot, encode(key, head_dim, keys + slot, kBlockPositions),
                 encode(value, head_dim, values + slot * head_dim, 1));
  }

  static void read(const std::uint8_t* block, std::size_t slot, std::size_t head_dim, float* key,
                   float* value) {
    const auto* scales = reinterpret_cast<const float*>(block) + slot;
    const auto* keys = reinterpret_cast<const Element*>(block + kKeysOffset);
    const Element* values = keys + (kBlockPositions + slot) * head_dim;
    for (std::size_t index = 0; index < head_dim; ++index) {
      key[index] = scales[0] * keys[index * kBlockPositions + slot];
      value[index] = scales[kBlockPositions] * values[index];
    }
  }

  static void encode_query(const float* query, std::size_t head_dim, float scale,
                           std::uint8_t* out) {
    const QueryHeader header{scale * kLog2E, 0};
    __builtin_memcpy(out, &header, sizeof header);
    __builtin_memcpy(out + kQueryHeaderBytes, query, head_dim * sizeof(float));
  }

  static SEDUM_INLINE float encode_weights(const float* weights, std::uint8_t* out) {
    __builtin_memcpy(out, weights, kBlockPositions * sizeof(float));
    return 1;
  }

  static SEDUM_INLINE Sums load_left(const std::uint8_t* from, std::size_t step) {
    return V::from_bits(V::splat_quad(from + step * sizeof(float)));
  }

  template <CacheOperand Right>
  static SEDUM_INLINE Sums load_right(const std::uint8_t* from, std::size_t /*step*/) {
    return kIsF32 ? V::load(from) : V::to_floats(V::load_int16(from));
  }

  static SEDUM_INLINE Sums start(std::uint32_t /*offset*/) { return Floats{}; }
  static SEDUM_INLINE Floats finish(Sums sums) { return sums; }

  template <CacheOperand Right>
  static SEDUM_INLINE Sums multiply_add(Sums sums, Sums left, Sums right) {
    return V::fma(left, right, sums);
  }
};

// A new CacheEncoding does not compile until it is given a codec here.
template <typename Isa, CachePrecision Precision>
struct CacheCodec;
template <typename Isa>
struct CacheCodec<Isa, CachePrecision::kF32> : FloatMathCodec<Isa, float> {};
template <typename Isa>
struct CacheCodec<Isa, CachePrecision::kInt16> : FloatMathCodec<Isa, std::int16_t> {};
template <typename Isa>
struct CacheCodec<Isa, CachePrecision::kInt8> : Int8DotCodec<Isa, 8> {};
template <typename Isa>
struct CacheCodec<Isa, CachePrecision::kK8V4> : Int8DotCodec<Isa, 4> {};

}  // namespace sedum
