// With `smmla`, as on the Cortex-A510, A710 and X2 and on Apple's A15 and M2. It multiplies two
// rows by two outputs over eight inputs, twice the multiply-adds of `sdot`. A single row has no
// use for it, and takes `sdot`.
#include "kernels/arm/dot_product.h"
#include "kernels/arm/octet_panel.h"
#include "kernels/generic/make_table.h"

namespace sedum {
namespace {

struct I8mm : DotProduct<I8mm> {
  static SEDUM_INLINE Ints matrix_dot(Ints sums, Ints rows, Ints outputs) {
#ifdef __clang__
    return ints(vmmlaq_s32(words(sums), bytes(rows), bytes(outputs)));
#else
    // Given the intrinsic, GCC 12 moves sums between registers and spills them.
    __asm__("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(rows), "w"(outputs));
    return sums;
#endif
  }

  static constexpr std::size_t kPeakMacs = 32;
  static SEDUM_INLINE Ints peak_dot(Ints sums, Ints a, Ints b) { return matrix_dot(sums, a, b); }

  // Each half of the weights is an octet of two outputs, and each half of the sums is [row][output]
  // for those two.
  static SEDUM_INLINE Halves arrange_weights(Halves quads) {
    return {vzip1q_u32(quads[0], quads[1]), vzip2q_u32(quads[0], quads[1])};
  }

  static SEDUM_INLINE Halves rows_of(Halves sums) {
    return {vcombine_u32(vget_low_u32(sums[0]), vget_low_u32(sums[1])),
            vcombine_u32(vget_high_u32(sums[0]), vget_high_u32(sums[1]))};
  }

  static SEDUM_INLINE void multiply_half(Halves& sums, std::size_t half, Ints weights,
                                         Ints inputs) {
    sums[half] = matrix_dot(sums[half], inputs, weights);
  }
};

}  // namespace

constinit const Kernels kI8mmKernels = make_table<I8mm, OctetPanel>("i8mm");

}  // namespace sedum
