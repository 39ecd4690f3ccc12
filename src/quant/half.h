// The 16-bit floats of checkpoints. Kernels include this, so its functions have internal linkage.
#pragma once

#include <cstdint>

namespace sedum {

static inline float from_bf16(std::uint16_t bits) {
  return __builtin_bit_cast(float, std::uint32_t{bits} << 16);
}

static inline float from_f16(std::uint16_t bits) {
  const std::uint32_t sign = (bits & 0x8000U) << 16;
  const std::uint32_t magnitude = (bits & 0x7FFFU) << 13;
  if ((bits & 0x7C00U) == 0x7C00U) return __builtin_bit_cast(float, sign | magnitude | 0x7F800000U);
  // Multiplying moves the exponent to f32's bias, and normalises subnormals on the way.
  return __builtin_bit_cast(float, sign | magnitude) * 0x1p112F;
}

// These two round a finite number to the nearest, with ties to even.
static inline std::uint16_t to_bf16(float value) {
  const auto bits = __builtin_bit_cast(std::uint32_t, value);
  return static_cast<std::uint16_t>((bits + 0x7FFFU + (bits >> 16 & 1)) >> 16);
}

static inline std::uint16_t to_f16(float value) {
  const std::uint32_t sign = __builtin_bit_cast(std::uint32_t, value) >> 16 & 0x8000U;
  const float size = __builtin_fabsf(value);
  std::uint32_t magnitude = 0x7C00U;
  if (size < 0x1p-14F) {
    // Next to a half, the last bit of an f32 is worth as much as that of a subnormal f16.
    magnitude = __builtin_bit_cast(std::uint32_t, size + 0.5F) & 0x7FFU;
  } else if (size < 0x1p16F) {
    const std::uint32_t bits = __builtin_bit_cast(std::uint32_t, size) - (112U << 23);
    magnitude = (bits + 0xFFFU + (bits >> 13 & 1)) >> 13;
  }
  return static_cast<std::uint16_t>(sign | magnitude);
}

}  // namespace sedum
