// ARMv8.0, as on the Cortex-A53. With no dot product, bytes are multiplied into 16-bit lanes, eight
// at a time, and each row's four lanes are added up as late as their range allows.
#include "kernels/arm/neon.h"

#include "kernels/generic/make_table.h"
#include "kernels/generic/nibble_panel.h"

namespace sedum {
namespace {

struct PlainNeon : Neon<PlainNeon> {
  static constexpr std::size_t kQuadsAtOnce = 1;
  static constexpr bool kNarrowIsCheaper = true;

  // Four lanes for each of the first two rows, and of the last two.
  struct Narrow {
    int16x8_t low;
    int16x8_t high;
  };

  static SEDUM_INLINE Narrow narrow_dot(Narrow sums, Ints a, Ints b) {
    sums.low = vmlal_s8(sums.low, vget_low_s8(bytes(a)), vget_low_s8(bytes(b)));
    sums.high = vmlal_high_s8(sums.high, bytes(a), bytes(b));
    return sums;
  }

  static constexpr std::size_t kPeakMacs = 8;
  static SEDUM_INLINE Ints peak_dot(Ints sums, Ints a, Ints b) {
    return vreinterpretq_u32_s16(vmlal_high_s8(vreinterpretq_s16_u32(sums), bytes(a), bytes(b)));
  }

  // The value is even, and a word of it reaches two of a row's lanes.
  static SEDUM_INLINE std::uint32_t narrow_start(std::uint32_t value) {
    return value >> 1 & 0xFFFFU;
  }

  static SEDUM_INLINE Narrow narrow_from(Ints starts) {
    return {vreinterpretq_s16_u32(starts), vreinterpretq_s16_u32(starts)};
  }

  static SEDUM_INLINE Ints narrow_scales(Ints scales) { return scales; }

  // Half of a group's products fit 16 bits even when its codes are not centred, but all may not.
  static SEDUM_INLINE Ints widen(Narrow sums, Ints scales) {
    return ints(vpaddlq_s16(vpaddq_s16(sums.low, sums.high))) * scales;
  }

  // No code is -128, so a pair of products fits 16 bits.
  static SEDUM_INLINE Ints dot(Ints sums, Ints a, Ints b) {
    const int16x8_t pairs = vpaddq_s16(vmull_s8(vget_low_s8(bytes(a)), vget_low_s8(bytes(b))),
                                       vmull_high_s8(bytes(a), bytes(b)));
    return ints(vpadalq_s16(words(sums), pairs));
  }

  static SEDUM_INLINE Ints signed_dot(Ints sums, Ints a, Ints b) { return dot(sums, a, b); }
};

}  // namespace

constinit const Kernels kNeonKernels = make_table<PlainNeon, NibblePanel>("neon");

}  // namespace sedum
