// AVX2 with an exact byte dot product, as on Intel's laptop processors since Alder Lake.
#include "kernels/generic/gemm_uint8_vnni.h"
#include "kernels/generic/make_table.h"
#include "kernels/x86/ymm.h"

namespace sedum {
namespace {

struct AvxVnni : Ymm<AvxVnni> {
  static constexpr std::uint32_t kSignedDotBias = 128;
  static constexpr bool kGroupDotIsCheaper = false;

  static SEDUM_INLINE Ints dot(Ints sums, Ints unsigned_bytes, Ints signed_bytes) {
#ifdef SEDUM_EMULATE
    return ints(simde_mm256_dpbusd_epi32(raw(sums), raw(unsigned_bytes), raw(signed_bytes)));
#else
    // Given the intrinsic, GCC 12 copies each sum to another register and back.
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(unsigned_bytes), "x"(signed_bytes));
    return sums;
#endif
  }

  static SEDUM_INLINE Ints signed_dot(Ints sums, Ints a, Ints b) {
    return dot(sums, a ^ 0x80808080U, b);
  }

  static SEDUM_INLINE Ints group_dot(Ints sums, Ints a, Ints b) { return dot(sums, a, b); }
  static SEDUM_INLINE std::uint32_t encode_group_start(std::uint32_t value) { return value; }
  static SEDUM_INLINE Ints start_group_sums(Ints starts) { return starts; }
  static SEDUM_INLINE Ints prepare_sub_scales(Ints scales) { return scales & 0xFFFFU; }

  // A group's sum fits 16 bits, and this multiply is twice as quick as a 32-bit one on Intel.
  static SEDUM_INLINE Ints scale_group_sums(Ints sums, Ints scales) {
    return ints(_mm256_madd_epi16(raw(sums), raw(scales)));
  }

  static SEDUM_INLINE Ints multiply_add_int16(Ints a, Ints b, Ints c) {
    return ints(_mm256_add_epi16(_mm256_mullo_epi16(raw(a), raw(b)), raw(c)));
  }
};

}  // namespace

// The accumulators take 12 of the 16 registers.
constinit const Kernels kAvxVnniKernels =
    make_table<AvxVnni, GemmUint8Vnni, RegisterTile<6, 16>>("avxvnni");

}  // namespace sedum
