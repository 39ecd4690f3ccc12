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

}  // namespace sedum
