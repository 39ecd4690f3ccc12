// AVX2 multiplies bytes with vpmaddubsw, which adds pairs of products into saturating 16-bit
// halves.
#include "kernels/generic/make_table.h"
#include "kernels/generic/nibble_panel.h"
#include "kernels/x86/ymm.h"

namespace sedum {
namespace {

struct Avx2 : Ymm<Avx2> {
  static constexpr std::uint32_t kSignedDotBias = 0;
  static constexpr bool kNarrowIsCheaper = true;

  // Pinning each sum stops the compiler from regrouping the additions into trees, which need more
  // registers than there are.
  static SEDUM_INLINE Ints narrow_dot(Ints sums, Ints a, Ints b) {
    sums = ints(_mm256_add_epi16(raw(sums), _mm256_maddubs_epi16(raw(a), raw(b))));
    pin(sums);
    return sums;
  }

  static SEDUM_INLINE std::uint32_t narrow_start(std::uint32_t value) { return value & 0xFFFFU; }
  static SEDUM_INLINE Ints narrow_from(Ints starts) { return starts; }

  static SEDUM_INLINE Ints narrow_scales(Ints scales) {
    const __m256i low_half_twice = _mm256_set_epi64x(0x0D0C0D0C09080908, 0x0504050401000100,
                                                     0x0D0C0D0C09080908, 0x0504050401000100);
    return ints(_mm256_shuffle_epi8(raw(scales), low_half_twice));
  }

  static SEDUM_INLINE Ints widen(Ints sums, Ints scales) {
    return ints(_mm256_madd_epi16(raw(sums), raw(scales)));
  }

  static SEDUM_INLINE Ints dot(Ints sums, Ints a, Ints b) {
    sums += widen(ints(_mm256_maddubs_epi16(raw(a), raw(b))), Ints{} + 0x00010001U);
    pin(sums);
    return sums;
  }

  // Moving one operand's signs to the other leaves magnitudes of 127, whose pairs fit.
  static SEDUM_INLINE Ints signed_dot(Ints sums, Ints a, Ints b) {
    return dot(sums, ints(_mm256_abs_epi8(raw(a))), ints(_mm256_sign_epi8(raw(b), raw(a))));
  }

  static SEDUM_INLINE Ints add_bytes(Ints a, Ints b) {
    return ints(_mm256_add_epi8(raw(a), raw(b)));
  }
};

}  // namespace

constinit const Kernels kAvx2Kernels = make_table<Avx2, NibblePanel>("avx2");

}  // namespace sedum
