// How keys, values and queries are held, for each precision of the cache.
//
// Both products of attention broadcast one 32-bit word of the left operand and run along a row of
// the right one, so keys are stored [step][position] and values [step][dimension]. A step is four
// consecutive int8 values, or one wider value. Each position has a scale for its key and its value.
#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/table.h"

namespace sedum {

struct QueryHeader {
  float scale;           // Makes a score a power of two.
  std::uint32_t offset;  // Takes the keys' bias back out.
};

inline constexpr std::size_t kValueScalesOffset = kBlockPositions * sizeof(float);
inline constexpr std::size_t kKeysOffset = 2 * kValueScalesOffset;

static inline void store_scales(std::uint8_t* block, std::size_t slot, float key, float value) {
  __builtin_memcpy(block + slot * sizeof(float), &key, sizeof key);
  __builtin_memcpy(block + kValueScalesOffset + slot * sizeof(float), &value, sizeof value);
}

// Weights are 0..127, and on x86 keys are biased by 128, so each product has the unsigned operand
// that it wants.
template <typename Isa>
struct Int8Codec {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  using Ints = typename V::Ints;
  using Sums = Ints;
  static constexpr std::size_t kElementBytes = 1;
  static constexpr std::size_t kStep = kQuad;
  static constexpr std::size_t kStepsAtOnce = V::kQuadsAtOnce;
  static constexpr std::size_t kLeftBytes = 1;

  static void append(const float* key, const float* value, std::size_t head_dim,
                     std::uint8_t* block, std::size_t slot) {
    const float key_peak = V::peak_of(key, head_dim);
    const float value_peak = V::peak_of(value, head_dim);
    store_scales(block, slot, key_peak / 127, value_peak / 127);
    const Floats key_inverse = V::inverse_step(key_peak, 127);
    const Floats value_inverse = V::inverse_step(value_peak, 127);

    std::uint8_t* keys = block + kKeysOffset + slot * kQuad;
    std::uint8_t* values =
        block + kKeysOffset + (kBlockPositions + slot / kQuad * kQuad) * head_dim;
    const std::uint32_t shift = slot % kQuad * 8;
    for (std::size_t start = 0; start < head_dim; start += kHeadDimUnit) {
      std::uint8_t key_codes[kHeadDimUnit];
      SEDUM_UNROLL
      for (std::size_t offset = 0; offset < kHeadDimUnit; offset += V::kLanes) {
        const std::size_t index = start + offset;
        V::store_low_bytes(key_codes + offset,
                           V::to_codes(V::load(key + index), key_inverse) + V::kDotBias);
        const Ints codes = V::to_codes(V::load(value + index), value_inverse) & 0xFFU;
        const Ints others = V::load_ints(values + index * kQuad) & ~(0xFFU << shift);
        V::store_ints(values + index * kQuad, others | (codes << shift));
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
    const std::uint8_t* values =
        block + kKeysOffset + (kBlockPositions + slot / kQuad * kQuad) * head_dim + slot % kQuad;
    for (std::size_t index = 0; index < head_dim; ++index) {
      const std::uint8_t code = keys[index / kQuad * kQuad * kBlockPositions + index % kQuad];
      key[index] = key_scale * static_cast<std::int8_t>(code - V::kDotBias);
      value[index] = value_scale * static_cast<std::int8_t>(values[index * kQuad]);
    }
  }

  static void encode_query(const float* query, std::size_t head_dim, float scale,
                           std::uint8_t* out) {
    // The sum of each pair is held to 127 too, so that AVX2's 16-bit pair sums cannot saturate.
    Ints peaks{};
    for (std::size_t index = 0; index < head_dim; index += V::kLanes) {
      const Floats value = V::load(query + index);
      Floats partner;
      if constexpr (V::kLanes == 1) {
        partner = query[index ^ 1];
      } else {
        partner = V::template swap_lanes<1>(value);
      }
      peaks = V::with_magnitude(V::with_magnitude(peaks, value), value + partner);
    }
    const float peak = V::peak_of(peaks);
    const Floats inverse = V::inverse_step(peak, 127);
    Ints sums{};
    for (std::size_t index = 0; index < head_dim; index += V::kLanes) {
      const Ints codes = V::to_codes(V::load(query + index), inverse);
      V::store_low_bytes(out + kQueryHeaderBytes + index, codes);
      sums += codes;
    }
    const QueryHeader header{peak / 127 * scale * kLog2E, 0 - V::sum_of(sums) * V::kDotBias};
    __builtin_memcpy(out, &header, sizeof header);
  }

  // Encodes one block of softmax weights, and returns their scale.
  static SEDUM_INLINE float encode_weights(const float* weights, std::uint8_t* out) {
    const float peak = V::peak_of(weights, kBlockPositions);
    const Floats inverse = V::inverse_step(peak, 127);
    SEDUM_UNROLL
    for (std::size_t index = 0; index < kBlockPositions; index += V::kLanes) {
      V::store_low_bytes(out + index, V::to_codes(V::load(weights + index), inverse));
    }
    return peak * (1.0F / 127);
  }

  static SEDUM_INLINE auto load_left(const std::uint8_t* from, std::size_t step) {
    return V::quad_of(from, step);
  }
  static SEDUM_INLINE Sums load_right(const std::uint8_t* from) { return V::load_ints(from); }
  static SEDUM_INLINE Sums start(std::uint32_t offset) { return V::splat_int(offset); }
  static SEDUM_INLINE Floats finish(Sums sums) { return V::to_floats(sums); }

  template <bool Keys>
  static SEDUM_INLINE Sums multiply_add(Sums sums, auto left, Sums right) {
    return Keys ? V::dot(sums, right, left) : V::dot(sums, left, right);
  }
};

// A cache of float or std::int16_t, multiplied in floats.
template <typename Isa, typename Element>
struct WideCodec {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  using Sums = Floats;
  static constexpr std::size_t kElementBytes = sizeof(Element);
  static constexpr std::size_t kStep = 1;
  static constexpr std::size_t kStepsAtOnce = 1;
  static constexpr std::size_t kLeftBytes = sizeof(float);
  static constexpr bool kExact = kElementBytes == sizeof(float);

  // Returns the scale.
  static float encode(const float* values, std::size_t size, Element* out, std::size_t stride) {
    const float peak = V::peak_of(values, size);
    const bool usable = peak > 1e-30F && peak < __builtin_inff();
    for (std::size_t index = 0; index < size; ++index) {
      if constexpr (kExact) {
        out[index * stride] = values[index];
      } else {
        const float code = usable ? values[index] * (32767 / peak) : 0;
        out[index * stride] = static_cast<Element>((code + V::kRounder) - V::kRounder);
      }
    }
    return kExact ? 1 : peak / 32767;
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

  static SEDUM_INLINE Sums load_right(const std::uint8_t* from) {
    return kExact ? V::load(from) : V::to_floats(V::load_int16(from));
  }

  static SEDUM_INLINE Sums start(std::uint32_t /*offset*/) { return Floats{}; }
  static SEDUM_INLINE Floats finish(Sums sums) { return sums; }

  template <bool Keys>
  static SEDUM_INLINE Sums multiply_add(Sums sums, Sums left, Sums right) {
    return V::fma(left, right, sums);
  }
};

}  // namespace sedum
