// AVX-512 and VNNI for a host with AVX2: SIMDe's versions, and the conversions that it lacks.
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>

// NOLINTBEGIN(bugprone-reserved-identifier, bugprone-macro-parentheses)
#define SEDUM_LANES(type) type __attribute__((vector_size(16 * sizeof(type))))
#define SEDUM_CONVERT(value, from, to, result) \
  ((result) __builtin_convertvector((SEDUM_LANES(from))(value), SEDUM_LANES(to)))

#undef _mm512_madd_epi16
#undef _mm512_cvtepi8_epi32
#undef _mm512_cvtepi16_epi32
#undef _mm512_cvtepi32_epi8
#undef _mm512_cvtph_ps
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#define _mm512_cvtepi8_epi32(value) SEDUM_CONVERT(value, int8_t, int32_t, __m512i)
#define _mm512_cvtepi16_epi32(value) SEDUM_CONVERT(value, int16_t, int32_t, __m512i)
#define _mm512_cvtepi32_epi8(value) SEDUM_CONVERT(value, int32_t, int8_t, __m128i)
#define _mm512_cvtph_ps(value)                                                                   \
  __builtin_shufflevector(_mm256_cvtph_ps(_mm256_castsi256_si128(value)),                        \
                          _mm256_cvtph_ps(_mm256_extracti128_si256(value, 1)), 0, 1, 2, 3, 4, 5, \
                          6, 7, 8, 9, 10, 11, 12, 13, 14, 15)
// NOLINTEND(bugprone-reserved-identifier, bugprone-macro-parentheses)
