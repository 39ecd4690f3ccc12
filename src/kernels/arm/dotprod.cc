// ARMv8.2 with the dot product, as on the Cortex-A55 and A76 and on Apple's A13 and M1.
#include "kernels/arm/gemm_int8_sdot_smmla.h"
#include "kernels/arm/sdot.h"
#include "kernels/generic/make_table.h"

namespace sedum {
namespace {

struct Dotprod : NeonSdot<Dotprod> {
  static constexpr std::size_t kPeakMacs = 16;
  static SEDUM_INLINE Ints peak_dot(Ints sums, Ints a, Ints b) { return dot(sums, a, Quad{b, 0}); }

  // Each vector of a pair of weights is one quad of four outputs, and each vector of a pair of sums
  // is one row. So neither needs rearranging.
  static SEDUM_INLINE VectorPair arrange_weights(VectorPair quads) { return quads; }
  static SEDUM_INLINE VectorPair sums_by_row(VectorPair sums) { return sums; }

  static SEDUM_INLINE void multiply_half(VectorPair& sums, std::size_t half, Ints weights,
                                         Ints inputs) {
    sums[0] = dot(sums[0], weights, Quad{inputs, half});
    sums[1] = dot(sums[1], weights, Quad{inputs, 2 + half});
  }
};

}  // namespace

// The accumulators take 24 of the 32 registers.
constinit const Kernels kDotprodKernels =
    make_table<Dotprod, GemmInt8SdotSmmla, RegisterTile<6, 16>>("dotprod");

}  // namespace sedum
