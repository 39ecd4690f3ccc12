// ARMv8.2 with the dot product, as on the Cortex-A55 and A76 and on Apple's A13 and M1.
#include "kernels/arm/dot_product.h"
#include "kernels/arm/octet_panel.h"
#include "kernels/generic/make_table.h"

namespace sedum {
namespace {

struct Dotprod : DotProduct<Dotprod> {
  static constexpr std::size_t kPeakMacs = 16;
  static SEDUM_INLINE Ints peak_dot(Ints sums, Ints a, Ints b) { return dot(sums, a, Quad{b, 0}); }

  // Each half of the weights is a quad of four outputs, and each half of the sums is a row.
  static SEDUM_INLINE Halves arrange_weights(Halves quads) { return quads; }
  static SEDUM_INLINE Halves rows_of(Halves sums) { return sums; }

  static SEDUM_INLINE void multiply_half(Halves& sums, std::size_t half, Ints weights,
                                         Ints inputs) {
    sums[0] = dot(sums[0], weights, Quad{inputs, half});
    sums[1] = dot(sums[1], weights, Quad{inputs, 2 + half});
  }
};

}  // namespace

constinit const Kernels kDotprodKernels = make_table<Dotprod, OctetPanel>("dotprod");

}  // namespace sedum
