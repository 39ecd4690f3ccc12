// AVX2 has no exact dot product of bytes. `vpmaddubsw` multiplies unsigned by signed bytes and adds
// pairs of products into saturating 16-bit lanes, and `vpmaddwd` widens those to 32 bits.
#include "kernels/generic/gemm_int4_madd.h"
#include "kernels/generic/make_table.h"
#include "kernels/x86/ymm.h"

namespace sedum {
namespace {

struct Avx2 : Ymm<Avx2> {
  static constexpr std::uint32_t kSignedDotBias = 0;
  static constexpr bool kGroupDotIsCheaper = true;

  // The barrier stops the compiler from regrouping the additions into trees, which need more
  // registers than there are.
  static SEDUM_INLINE Ints group_dot(Ints sums, Ints unsigned_bytes, Ints signed_bytes) {
    sums = ints(
        _mm256_add_epi16(raw(sums), _mm256_maddubs_epi16(raw(unsigned_bytes), raw(signed_bytes))));
    keep_in_register(sums);
    return sums;
  }

  // An output's two 16-bit lanes are added in the end, so only one takes the initial sum.
  static SEDUM_INLINE std::uint32_t encode_group_start(std::uint32_t value) {
    return value & 0xFFFFU;
  }
  static SEDUM_INLINE Ints start_group_sums(Ints starts) { return starts; }

  static SEDUM_INLINE Ints prepare_sub_scales(Ints scales) {
    const __m256i low_half_twice = _mm256_set_epi64x(0x0D0C0D0C09080908, 0x0504050401000100,
                                                     0x0D0C0D0C09080908, 0x0504050401000100);
    return ints(_mm256_shuffle_epi8(raw(scales), low_half_twice));
  }

  static SEDUM_INLINE Ints scale_group_sums(Ints sums, Ints scales) {
    return ints(_mm256_madd_epi16(raw(sums), raw(scales)));
  }

  static SEDUM_INLINE Ints dot(Ints sums, Ints unsigned_bytes, Ints signed_bytes) {
    sums += scale_group_sums(ints(_mm256_maddubs_epi16(raw(unsigned_bytes), raw(signed_bytes))),
                             Ints{} + 0x00010001U);
    keep_in_register(sums);
    return sums;
  }

  // a x b = |a| x (b with the sign of a). Two such products fit 16 bits, since b is never -128.
  static SEDUM_INLINE Ints signed_dot(Ints sums, Ints a, Ints b) {
    return dot(sums, ints(_mm256_abs_epi8(raw(a))), ints(_mm256_sign_epi8(raw(b), raw(a))));
  }

  static SEDUM_INLINE Ints add_bytes(Ints a, Ints b) {
    return ints(_mm256_add_epi8(raw(a), raw(b)));
  }
};

}  // namespace

// The 16-bit sums take 12 of the 16 registers.
constinit const Kernels kAvx2Kernels = make_table<Avx2, GemmInt4Madd, RegisterTile<6, 16>>("avx2");

}  // namespace sedum
