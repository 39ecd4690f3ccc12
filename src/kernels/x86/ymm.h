// What AVX2 and AVX-VNNI share: everything but the dot products.
#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/x86/intrinsics.h"

namespace sedum {

// `Set` is a type in the anonymous namespace of the unit that includes this. That gives these
// functions internal linkage, so the linker cannot share them between instruction sets.
template <typename Set>
struct Ymm {
  using Floats = float __attribute__((vector_size(32)));
  using Ints = std::uint32_t __attribute__((vector_size(32)));
  using GroupSums = Ints;
  static constexpr std::size_t kLanes = 8;
  static constexpr std::size_t kRegisters = 16;
  static constexpr std::size_t kQuadsAtOnce = 1;
  static constexpr std::uint32_t kDotBias = 128;

  static SEDUM_INLINE __m256i raw(Ints value) { return __builtin_bit_cast(__m256i, value); }
  static SEDUM_INLINE Ints ints(__m256i value) { return __builtin_bit_cast(Ints, value); }
  static SEDUM_INLINE __m128i load_half_vector(const void* from) {
    return _mm_loadu_si128(static_cast<const __m128i*>(from));
  }

  static SEDUM_INLINE Floats splat(float value) { return _mm256_set1_ps(value); }

  // The float broadcast needs only a load port; on Zen the integer one also takes a vector port.
  static SEDUM_INLINE Ints splat_quad(const void* from) {
    Ints value;
    __asm__("vbroadcastss %1, %0"
            : "=x"(value)
            : "m"(*static_cast<const std::uint8_t (*)[4]>(from)));
    return value;
  }

  static SEDUM_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
  static SEDUM_INLINE Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
  static SEDUM_INLINE Floats max(Floats a, Floats b) { return _mm256_max_ps(a, b); }
  static SEDUM_INLINE Floats to_floats(Ints value) { return _mm256_cvtepi32_ps(raw(value)); }

  static SEDUM_INLINE Ints max_unsigned(Ints a, Ints b) {
    return ints(_mm256_max_epu32(raw(a), raw(b)));
  }

  static SEDUM_INLINE bool any_above(Floats a, Floats b) {
    return _mm256_movemask_ps(_mm256_cmp_ps(a, b, _CMP_GT_OQ)) != 0;
  }

  template <std::size_t Stride>
  static SEDUM_INLINE Floats swap_lanes(Floats value) {
    return __builtin_shufflevector(value, value, 0 ^ Stride, 1 ^ Stride, 2 ^ Stride, 3 ^ Stride,
                                   4 ^ Stride, 5 ^ Stride, 6 ^ Stride, 7 ^ Stride);
  }

  static SEDUM_INLINE Ints load_int8(const void* from) {
    return ints(_mm256_cvtepi8_epi32(_mm_loadl_epi64(static_cast<const __m128i*>(from))));
  }

  static SEDUM_INLINE Ints load_int16(const void* from) {
    return ints(_mm256_cvtepi16_epi32(load_half_vector(from)));
  }

  static SEDUM_INLINE Floats load_f16(const void* from) {
    return _mm256_cvtph_ps(load_half_vector(from));
  }

  static SEDUM_INLINE Floats load_bf16(const void* from) {
    return __builtin_bit_cast(Floats, load_int16(from) << 16);
  }

  static SEDUM_INLINE void store_low_bytes(std::uint8_t* to, Ints value) {
    const __m256i quads = _mm256_shuffle_epi8(raw(value), _mm256_set1_epi32(0x0C080400));
    const __m128i bytes =
        _mm_unpacklo_epi32(_mm256_castsi256_si128(quads), _mm256_extracti128_si256(quads, 1));
    __builtin_memcpy(to, &bytes, kLanes);
  }

  static SEDUM_INLINE Ints look_up(const void* table, Ints indices) {
    return ints(
        _mm256_shuffle_epi8(_mm256_broadcastsi128_si256(load_half_vector(table)), raw(indices)));
  }

  static SEDUM_INLINE void keep_in_register(Ints& value) {
    __asm__ volatile("" : SEDUM_VECTOR_REGISTER(value));
  }
};

}  // namespace sedum
