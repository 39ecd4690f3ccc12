// What the sets with `sdot` share. That instruction can take its quad from any lane of a register,
// so four quads are loaded at once and none has to be broadcast.
#pragma once

#include "kernels/arm/neon.h"

namespace sedum {

template <typename Set>
struct NeonSdot : Neon<Set> {
  using Base = Neon<Set>;
  using Ints = typename Base::Ints;
  using GroupSums = Ints;
  static constexpr std::size_t kQuadsAtOnce = 4;
  static constexpr bool kGroupDotIsCheaper = false;

  struct Quad {
    Ints quads;
    std::size_t lane;  // A constant, once loops are unrolled.
  };

  template <int Lane>
  static SEDUM_INLINE Ints dot_lane(Ints sums, Ints a, Ints b) {
#ifdef __clang__
    return Base::ints(
        vdotq_laneq_s32(Base::as_int32(sums), Base::as_int8(a), Base::as_int8(b), Lane));
#else
    // Given the intrinsic, GCC 12 moves sums between registers and spills them.
    __asm__("sdot %0.4s, %1.16b, %2.4b[%3]" : "+w"(sums) : "w"(a), "w"(b), "n"(Lane));
    return sums;
#endif
  }

  static SEDUM_INLINE Ints dot(Ints sums, Ints a, Quad b) {
    if (b.lane == 0) return dot_lane<0>(sums, a, b.quads);
    if (b.lane == 1) return dot_lane<1>(sums, a, b.quads);
    if (b.lane == 2) return dot_lane<2>(sums, a, b.quads);
    return dot_lane<3>(sums, a, b.quads);
  }

  static SEDUM_INLINE Ints dot(Ints sums, Quad a, Ints b) { return dot(sums, b, a); }
  static SEDUM_INLINE Ints signed_dot(Ints sums, Ints a, Quad b) { return dot(sums, a, b); }
  static SEDUM_INLINE Ints group_dot(Ints sums, Ints a, Quad b) { return dot(sums, a, b); }
  static SEDUM_INLINE std::uint32_t encode_group_start(std::uint32_t value) { return value; }
  static SEDUM_INLINE Ints start_group_sums(Ints starts) { return starts; }
  static SEDUM_INLINE Ints prepare_sub_scales(Ints scales) { return scales; }
  static SEDUM_INLINE Ints scale_group_sums(Ints sums, Ints scales) { return sums * scales; }
};

}  // namespace sedum
