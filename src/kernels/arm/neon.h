// What the Arm sets share: everything but the dot products. Arm multiplies signed bytes by signed
// bytes, so nothing is biased.
#pragma once

#include <arm_neon.h>

#include "kernels/generic/vectors.h"

namespace sedum {

// `Set` is a type in the anonymous namespace of the unit that includes this. That gives these
// functions internal linkage, so the linker cannot share them between instruction sets.
template <typename Set>
struct Neon {
  using Floats = float32x4_t;
  using Ints = uint32x4_t;
  static constexpr std::size_t kLanes = 4;
  static constexpr std::size_t kRegisters = 32;
  static constexpr std::uint32_t kDotBias = 0;
  static constexpr std::uint32_t kSignedDotBias = 0;

  static SEDUM_INLINE int8x16_t as_int8(Ints value) { return vreinterpretq_s8_u32(value); }
  static SEDUM_INLINE int32x4_t as_int32(Ints value) { return vreinterpretq_s32_u32(value); }
  static SEDUM_INLINE Ints ints(int8x16_t value) { return vreinterpretq_u32_s8(value); }
  static SEDUM_INLINE Ints ints(int32x4_t value) { return vreinterpretq_u32_s32(value); }
  static SEDUM_INLINE int8x8_t load_half_vector(const void* from) {
    return vld1_s8(static_cast<const std::int8_t*>(from));
  }

  static SEDUM_INLINE Floats splat(float value) { return vdupq_n_f32(value); }

  static SEDUM_INLINE Ints splat_quad(const void* from) {
    std::uint32_t quad;
    __builtin_memcpy(&quad, from, sizeof quad);
    return vdupq_n_u32(quad);
  }

  static SEDUM_INLINE Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
  static SEDUM_INLINE Floats min(Floats a, Floats b) { return vminnmq_f32(a, b); }
  static SEDUM_INLINE Floats max(Floats a, Floats b) { return vmaxnmq_f32(a, b); }
  static SEDUM_INLINE Floats to_floats(Ints value) { return vcvtq_f32_s32(as_int32(value)); }
  static SEDUM_INLINE Ints max_unsigned(Ints a, Ints b) { return vmaxq_u32(a, b); }
  static SEDUM_INLINE bool any_above(Floats a, Floats b) {
    return vmaxvq_u32(vcgtq_f32(a, b)) != 0;
  }

  template <std::size_t Stride>
  static SEDUM_INLINE Floats swap_lanes(Floats value) {
    return Stride == 1 ? vrev64q_f32(value) : vextq_f32(value, value, 2);
  }

  static SEDUM_INLINE Ints load_int8(const void* from) {
    return ints(vmovl_s16(vget_low_s16(vmovl_s8(vget_low_s8(as_int8(splat_quad(from)))))));
  }

  static SEDUM_INLINE Ints load_int16(const void* from) {
    return ints(vmovl_s16(vreinterpret_s16_s8(load_half_vector(from))));
  }

  static SEDUM_INLINE Floats load_f16(const void* from) {
    return vcvt_f32_f16(vreinterpret_f16_s8(load_half_vector(from)));
  }

  static SEDUM_INLINE Floats load_bf16(const void* from) {
    return vreinterpretq_f32_u32(vshll_n_u16(vreinterpret_u16_s8(load_half_vector(from)), 16));
  }

  static SEDUM_INLINE void store_low_bytes(std::uint8_t* to, Ints value) {
    const int8x8_t quad = vqtbl1_s8(as_int8(value), vcreate_u8(0x0C080400));
    __builtin_memcpy(to, &quad, kLanes);
  }

  static SEDUM_INLINE Ints add_bytes(Ints a, Ints b) {
    return ints(vaddq_s8(as_int8(a), as_int8(b)));
  }

  static SEDUM_INLINE Ints high_nibbles(Ints value) {
    return vreinterpretq_u32_u8(vshrq_n_u8(vreinterpretq_u8_u32(value), 4));
  }

  static SEDUM_INLINE Ints look_up(const std::int8_t* table, Ints indices) {
    return ints(vqtbl1q_s8(vld1q_s8(table), vreinterpretq_u8_u32(indices)));
  }

  static SEDUM_INLINE void keep_in_register(Ints& value) { __asm__ volatile("" : "+w"(value)); }
};

}  // namespace sedum
