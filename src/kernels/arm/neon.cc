// ARMv8.0, as on the Cortex-A53. It has no dot product, so `smlal` multiplies bytes into 16-bit
// lanes, eight at a time. Each output has four such lanes, which are added up as late as their
// range allows.
#include "kernels/arm/neon.h"

#include "kernels/generic/gemm_int4_madd.h"
#include "kernels/generic/make_table.h"

namespace sedum {
namespace {

struct PlainNeon : Neon<PlainNeon> {
  static constexpr std::size_t kQuadsAtOnce = 1;
  static constexpr bool kGroupDotIsCheaper = true;

  // Four lanes for each of the first two outputs, and for each of the last two.
  struct GroupSums {
    int16x8_t low;
    int16x8_t high;
  };

  static SEDUM_INLINE GroupSums group_dot(GroupSums sums, Ints a, Ints b) {
    sums.low = vmlal_s8(sums.low, vget_low_s8(as_int8(a)), vget_low_s8(as_int8(b)));
    sums.high = vmlal_high_s8(sums.high, as_int8(a), as_int8(b));
    return sums;
  }

  static constexpr std::size_t kPeakMacs = 8;
  static SEDUM_INLINE Ints peak_dot(Ints sums, Ints a, Ints b) {
    return vreinterpretq_u32_s16(
        vmlal_high_s8(vreinterpretq_s16_u32(sums), as_int8(a), as_int8(b)));
  }

  // The word is broadcast, so it lands in two of an output's four lanes. Each takes half of the
  // initial sum, which is always even.
  static SEDUM_INLINE std::uint32_t encode_group_start(std::uint32_t value) {
    return value >> 1 & 0xFFFFU;
  }

  static SEDUM_INLINE GroupSums start_group_sums(Ints starts) {
    return {vreinterpretq_s16_u32(starts), vreinterpretq_s16_u32(starts)};
  }

  static SEDUM_INLINE Ints prepare_sub_scales(Ints scales) { return scales; }

  // With biased codes, half of a group's products fit 16 bits but all of them may not. So only the
  // first pairwise addition stays in 16 bits.
  static SEDUM_INLINE Ints scale_group_sums(GroupSums sums, Ints scales) {
    return ints(vpaddlq_s16(vpaddq_s16(sums.low, sums.high))) * scales;
  }

  // No code is -128, so a pair of products fits 16 bits.
  static SEDUM_INLINE Ints dot(Ints sums, Ints a, Ints b) {
    const int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(as_int8(a)), vget_low_s8(as_int8(b))),
                                       vmull_high_s8(as_int8(a), as_int8(b)));
    return ints(vpadalq_s16(as_int32(sums), pairs));
  }

  static SEDUM_INLINE Ints signed_dot(Ints sums, Ints a, Ints b) { return dot(sums, a, b); }
};

}  // namespace

// The 16-bit sums take 24 of the 32 registers.
constinit const Kernels kNeonKernels =
    make_table<PlainNeon, GemmInt4Madd, RegisterTile<3, 16>>("neon");

}  // namespace sedum
