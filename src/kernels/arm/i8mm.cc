// The i8mm extension, as on the Cortex-A510, A710 and X2 and on Apple's A15 and M2. Its `smmla`
// multiplies two rows by two outputs over eight columns, which is twice the multiply-adds of
// `sdot`. Only the GEMM kernel uses it; all the others use `sdot`.
#include "kernels/arm/gemm_int8_sdot_smmla.h"
#include "kernels/arm/sdot.h"
#include "kernels/generic/make_table.h"

namespace sedum {
namespace {

struct I8mm : NeonSdot<I8mm> {
  static SEDUM_INLINE Ints smmla(Ints sums, Ints rows, Ints outputs) {
#ifdef __clang__
    return ints(vmmlaq_s32(as_int32(sums), as_int8(rows), as_int8(outputs)));
#else
    // Given the intrinsic, GCC 12 moves sums between registers and spills them.
    __asm__("smmla %0.4s, %1.16b, %2.16b" : "+w"(sums) : "w"(rows), "w"(outputs));
    return sums;
#endif
  }

  static constexpr std::size_t kPeakMacs = 32;
  static SEDUM_INLINE Ints peak_dot(Ints sums, Ints a, Ints b) { return smmla(sums, a, b); }

  // Each vector of a pair of weights is eight columns of two outputs, and each vector of a pair of
  // sums is [row][output] for those two.
  static SEDUM_INLINE VectorPair arrange_weights(VectorPair quads) {
    return {vzip1q_u32(quads[0], quads[1]), vzip2q_u32(quads[0], quads[1])};
  }

  static SEDUM_INLINE VectorPair sums_by_row(VectorPair sums) {
    return {vcombine_u32(vget_low_u32(sums[0]), vget_low_u32(sums[1])),
            vcombine_u32(vget_high_u32(sums[0]), vget_high_u32(sums[1]))};
  }

  static SEDUM_INLINE void multiply_half(VectorPair& sums, std::size_t half, Ints weights,
                                         Ints inputs) {
    sums[half] = smmla(sums[half], inputs, weights);
  }
};

}  // namespace

// The accumulators take 24 of the 32 registers.
constinit const Kernels kI8mmKernels =
    make_table<I8mm, GemmInt8SdotSmmla, RegisterTile<6, 16>>("i8mm");

}  // namespace sedum
