// WebAssembly's plain SIMD, which is all that Safari has. It multiplies nothing narrower than 16
// bits, so the even and the odd bytes of a vector are widened apart. It has no fused multiply-add,
// so its floats round differently from the other sets'.
#include "kernels/generic/gemm_int4_madd.h"
#include "kernels/generic/gemm_uint8_vnni.h"
#include "kernels/generic/make_table.h"
#include "kernels/wasm/simd128.h"

namespace sedum {
namespace {

struct PlainSimd : Simd128With16BitSums<PlainSimd> {
  static constexpr std::uint32_t kDotBias = 0;
  static constexpr std::uint32_t kSignedDotBias = 0;

  static SEDUM_INLINE Floats fma(Floats a, Floats b, Floats c) { return a * b + c; }

  static SEDUM_INLINE Ints odd_bytes(Ints value) { return ints(wasm_i16x8_shr(raw(value), 8)); }
  static SEDUM_INLINE Ints even_bytes(Ints value) {
    return odd_bytes(ints(wasm_i16x8_shl(raw(value), 8)));
  }

  static SEDUM_INLINE Ints group_dot(Ints sums, Ints a, Ints b) {
    sums = multiply_add_int16(even_bytes(a), even_bytes(b), sums);
    sums = multiply_add_int16(odd_bytes(a), odd_bytes(b), sums);
    keep_in_register(sums);
    return sums;
  }

  static SEDUM_INLINE Ints dot(Ints sums, Ints a, Ints b) {
    sums += dot_int16(even_bytes(a), even_bytes(b)) + dot_int16(odd_bytes(a), odd_bytes(b));
    keep_in_register(sums);
    return sums;
  }

  static SEDUM_INLINE Ints signed_dot(Ints sums, Ints a, Ints b) { return dot(sums, a, b); }
};

// Sums of 16 bits are the cheapest for narrow codes, above all on Arm. They would take two passes
// for int8.
template <typename Isa, typename Tile>
struct GemmByWidth : GemmInt4Madd<Isa, Tile> {
  template <IntegerFormat Format>
  static constexpr auto kKernel = [] {
    if constexpr (SubScaled<Format>) {
      return GemmInt4Madd<Isa, Tile>();
    } else {
      return GemmUint8Vnni<Isa, Tile>();
    }
  }();

  template <IntegerFormat Format>
  static void pack_tile(auto... arguments) {
    kKernel<Format>.template pack_tile<Format>(arguments...);
  }

  template <std::size_t Rows, IntegerFormat Format>
  static SEDUM_INLINE void multiply(auto&&... arguments) {
    kKernel<Format>.template multiply<Rows, Format>(arguments...);
  }
};

}  // namespace

constinit const Kernels kWasmPlainKernels =
    make_table<PlainSimd, GemmByWidth, RegisterTile<2, 16>>("simd128");

}  // namespace sedum
