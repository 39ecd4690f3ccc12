// AVX-512 with VNNI. One vector holds a whole line: four weights for each of the 16 outputs of a
// tile.
#include "kernels/generic/gemm_uint8_vnni.h"
#include "kernels/generic/make_table.h"
#include "kernels/x86/intrinsics.h"

namespace sedum {
namespace {

struct Avx512 {
  using Floats = float __attribute__((vector_size(64)));
  using Ints = std::uint32_t __attribute__((vector_size(64)));
  using GroupSums = Ints;
  using SignedInts = std::int32_t __attribute__((vector_size(64)));
  static constexpr std::size_t kLanes = 16;
  static constexpr std::size_t kRegisters = 32;
  static constexpr std::size_t kQuadsAtOnce = 1;
  static constexpr std::uint32_t kDotBias = 128;
  static constexpr std::uint32_t kSignedDotBias = 128;
  static constexpr bool kGroupDotIsCheaper = false;

  static SEDUM_INLINE __m512i raw(Ints value) { return __builtin_bit_cast(__m512i, value); }
  static SEDUM_INLINE Ints ints(__m512i value) { return __builtin_bit_cast(Ints, value); }
  static SEDUM_INLINE __m256i load_half_vector(const void* from) {
    return _mm256_loadu_si256(static_cast<const __m256i*>(from));
  }

  static SEDUM_INLINE Floats splat(float value) { return _mm512_set1_ps(value); }

  static SEDUM_INLINE Ints splat_quad(const void* from) {
    std::uint32_t quad;
    __builtin_memcpy(&quad, from, sizeof quad);
    return Ints{} + quad;
  }

  static SEDUM_INLINE Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
  static SEDUM_INLINE Floats min(Floats a, Floats b) { return _mm512_min_ps(a, b); }
  static SEDUM_INLINE Floats max(Floats a, Floats b) { return _mm512_max_ps(a, b); }

  static SEDUM_INLINE Floats to_floats(Ints value) {
    return __builtin_convertvector(__builtin_bit_cast(SignedInts, value), Floats);
  }

  static SEDUM_INLINE Ints max_unsigned(Ints a, Ints b) {
    return ints(_mm512_max_epu32(raw(a), raw(b)));
  }

  static SEDUM_INLINE bool any_above(Floats a, Floats b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_GT_OQ) != 0;
  }

  template <std::size_t Stride>
  static SEDUM_INLINE Floats swap_lanes(Floats value) {
    return __builtin_shufflevector(value, value, 0 ^ Stride, 1 ^ Stride, 2 ^ Stride, 3 ^ Stride,
                                   4 ^ Stride, 5 ^ Stride, 6 ^ Stride, 7 ^ Stride, 8 ^ Stride,
                                   9 ^ Stride, 10 ^ Stride, 11 ^ Stride, 12 ^ Stride, 13 ^ Stride,
                                   14 ^ Stride, 15 ^ Stride);
  }

  static SEDUM_INLINE Ints load_int8(const void* from) {
    return ints(_mm512_cvtepi8_epi32(_mm_loadu_si128(static_cast<const __m128i*>(from))));
  }

  static SEDUM_INLINE Ints load_int16(const void* from) {
    return ints(_mm512_cvtepi16_epi32(load_half_vector(from)));
  }

  static SEDUM_INLINE Floats load_f16(const void* from) {
    return _mm512_cvtph_ps(load_half_vector(from));
  }

  static SEDUM_INLINE Floats load_bf16(const void* from) {
    return __builtin_bit_cast(Floats, load_int16(from) << 16);
  }

  static SEDUM_INLINE void store_low_bytes(std::uint8_t* to, Ints value) {
    const __m128i bytes = _mm512_cvtepi32_epi8(raw(value));
    __builtin_memcpy(to, &bytes, kLanes);
  }

  static SEDUM_INLINE Ints look_up(const void* table, Ints indices) {
    const __m128i entries = _mm_loadu_si128(static_cast<const __m128i*>(table));
    return ints(_mm512_shuffle_epi8(_mm512_broadcast_i32x4(entries), raw(indices)));
  }

  static SEDUM_INLINE Ints dot(Ints sums, Ints unsigned_bytes, Ints signed_bytes) {
#ifdef SEDUM_EMULATE
    return ints(_mm512_dpbusd_epi32(raw(sums), raw(unsigned_bytes), raw(signed_bytes)));
#else
    // Given the intrinsic, GCC 12 copies each sum to another register and back.
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(unsigned_bytes), "v"(signed_bytes));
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
    return ints(_mm512_madd_epi16(raw(sums), raw(scales)));
  }

  static SEDUM_INLINE Ints multiply_add_int16(Ints a, Ints b, Ints c) {
    return ints(_mm512_add_epi16(_mm512_mullo_epi16(raw(a), raw(b)), raw(c)));
  }

  static SEDUM_INLINE void keep_in_register(Ints& value) {
    __asm__ volatile("" : SEDUM_VECTOR_REGISTER(value));
  }
};

}  // namespace

// The accumulators take 24 of the 32 registers.
constinit const Kernels kAvx512Kernels =
    make_table<Avx512, GemmUint8Vnni, RegisterTile<12, 32>>("avx512");

}  // namespace sedum
