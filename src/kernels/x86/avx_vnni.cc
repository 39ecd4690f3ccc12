// AVX2 with an exact byte dot product, as on Intel's laptop processors since Alder Lake.
#include "kernels/generic/byte_panel.h"
#include "kernels/generic/make_table.h"
#include "kernels/x86/ymm.h"

namespace sedum {
namespace {

struct AvxVnni : Ymm<AvxVnni> {
  static constexpr std::uint32_t kSignedDotBias = 128;
  static constexpr bool kNarrowIsCheaper = false;

  static SEDUM_INLINE Ints dot(Ints sums, Ints a, Ints b) {
#ifdef SEDUM_EMULATE
    return ints(simde_mm256_dpbusd_epi32(raw(sums), raw(a), raw(b)));
#else
    // Given the intrinsic, GCC 12 copies each sum to another register and back.
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(a), "x"(b));
    return sums;
#endif
  }

  static SEDUM_INLINE Ints signed_dot(Ints sums, Ints a, Ints b) {
    return dot(sums, a ^ 0x80808080U, b);
  }

  static SEDUM_INLINE Ints narrow_dot(Ints sums, Ints a, Ints b) { return dot(sums, a, b); }
  static SEDUM_INLINE std::uint32_t narrow_start(std::uint32_t value) { return value; }
  static SEDUM_INLINE Ints narrow_from(Ints starts) { return starts; }
  static SEDUM_INLINE Ints narrow_scales(Ints scales) { return scales & 0xFFFFU; }

  // A group's sum fits 16 bits, and this multiply is twice as quick as a 32-bit one on Intel.
  static SEDUM_INLINE Ints widen(Ints sums, Ints scales) {
    return ints(_mm256_madd_epi16(raw(sums), raw(scales)));
  }

  static SEDUM_INLINE Ints multiply_add_halves(Ints a, Ints b, Ints c) {
    return ints(_mm256_add_epi16(_mm256_mullo_epi16(raw(a), raw(b)), raw(c)));
  }
};

}  // namespace

constinit const Kernels kAvxVnniKernels = make_table<AvxVnni, BytePanel>("avxvnni");

}  // namespace sedum
