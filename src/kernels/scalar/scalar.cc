// Vectors of one lane, in plain C++. This set runs anywhere, and the others are tested against it.
#include "kernels/generic/gemm_uint8_vnni.h"
#include "kernels/generic/make_table.h"
#include "quant/half.h"

namespace sedum {
namespace {

template <typename T>
T read(const void* from) {
  T value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

struct Scalar {
  using Floats = float;
  using Ints = std::uint32_t;
  using GroupSums = Ints;
  static constexpr std::size_t kLanes = 1;
  static constexpr std::size_t kRegisters = 16;
  static constexpr std::size_t kQuadsAtOnce = 1;
  static constexpr std::uint32_t kDotBias = 128;
  static constexpr std::uint32_t kSignedDotBias = 0;
  static constexpr bool kGroupDotIsCheaper = false;

  static Floats splat(float value) { return value; }
  static Ints splat_quad(const void* from) { return read<Ints>(from); }
  static Floats fma(Floats a, Floats b, Floats c) { return __builtin_fmaf(a, b, c); }
  static Floats min(Floats a, Floats b) { return a < b ? a : b; }
  static Floats max(Floats a, Floats b) { return a > b ? a : b; }
  static Ints max_unsigned(Ints a, Ints b) { return a > b ? a : b; }
  static bool any_above(Floats a, Floats b) { return a > b; }
  static Floats to_floats(Ints value) {
    return static_cast<float>(static_cast<std::int32_t>(value));
  }

  static Ints load_int8(const void* from) { return static_cast<Ints>(+read<std::int8_t>(from)); }
  static Ints load_int16(const void* from) { return static_cast<Ints>(read<std::int16_t>(from)); }
  static Floats load_f16(const void* from) { return from_f16(read<std::uint16_t>(from)); }
  static Floats load_bf16(const void* from) { return from_bf16(read<std::uint16_t>(from)); }
  static void store_low_bytes(std::uint8_t* to, Ints value) {
    *to = static_cast<std::uint8_t>(value);
  }

  static Ints look_up(const std::int8_t* table, Ints indices) {
    Ints found = 0;
    for (int shift = 0; shift < 32; shift += 8) {
      found |= Ints{static_cast<std::uint8_t>(table[indices >> shift & 15])} << shift;
    }
    return found;
  }

  template <typename Left>
  static Ints dot_as(Ints sums, Ints left, Ints right) {
    for (int shift = 0; shift < 32; shift += 8) {
      sums += static_cast<Left>(left >> shift) * static_cast<std::int8_t>(right >> shift);
    }
    return sums;
  }

  static Ints dot(Ints sums, Ints a, Ints b) { return dot_as<std::uint8_t>(sums, a, b); }
  static Ints signed_dot(Ints sums, Ints a, Ints b) { return dot_as<std::int8_t>(sums, a, b); }
  static Ints group_dot(Ints sums, Ints a, Ints b) { return dot(sums, a, b); }
  static std::uint32_t encode_group_start(std::uint32_t value) { return value; }
  static Ints start_group_sums(Ints starts) { return starts; }
  static Ints prepare_sub_scales(Ints scales) { return scales; }
  static Ints scale_group_sums(Ints sums, Ints scales) { return sums * scales; }

  static Ints multiply_add_int16(Ints a, Ints b, Ints c) {
    return ((a * b + c) & 0xFFFFU) | ((a >> 16) * (b >> 16) + (c >> 16)) << 16;
  }

  static void keep_in_register(Ints& value) { __asm__ volatile("" : "+r"(value)); }
};

}  // namespace

constinit const Kernels kScalarKernels =
    make_table<Scalar, GemmUint8Vnni, RegisterTile<6, 16>>("scalar");

}  // namespace sedum
