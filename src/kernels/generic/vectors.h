// The vector operations that all kernels are written in. An instruction set supplies a struct of
// primitives, called `Isa` throughout, and Vectors<Isa> adds what can be built from them. A
// portable SIMD library would hide the very differences that decide the speed of a quantised
// product: whether a byte multiply wants an unsigned operand, and how wide its sums are. So `Isa`
// states them:
//
//   kLanes, kRegisters       The 32-bit lanes in a vector, and the vector registers.
//   Floats, Ints             Vectors, with C++'s operators. Ints are unsigned, so they wrap, and
//                            only final sums must fit.
//   splat, splat_quad        One float, or four bytes from memory, in every lane.
//   fma, min, max, max_unsigned, any_above, to_floats, swap_lanes<stride>
//   load_int8, load_int16, load_f16, load_bf16, store_low_bytes
//   look_up                  Replaces each byte, which is below 16, by that entry of a table.
//   keep_in_register         An optimisation barrier: the value must be in a register here.
//
// Three dot products each add four products of bytes to every lane:
//
//   dot, kDotBias            If the bias is 128, the first operand is unsigned (x86). If it is 0,
//                            both are signed (Arm). Without VNNI or `sdot`, each pair of products
//                            must fit 16 bits.
//   signed_dot               Both operands are signed. It adds kSignedDotBias to the first, which
//                            the caller must cancel.
//   group_dot, GroupSums     Like `dot`, for 4-bit codes and one group at most. Such sums can stay
//                            in 16 bits, and kGroupDotIsCheaper says whether the set gains by that.
//   encode_group_start       Makes an initial sum into a word that start_group_sums accepts.
//   scale_group_sums         Widens GroupSums to Ints, times sub-scales from prepare_sub_scales.
//   kQuadsAtOnce             How many quads one load of a broadcast operand brings. With more than
//                            one, the set has a struct Quad, which picks one of them.
//
// A set also supplies what its GEMM kernel uses, and may supply high_nibbles and peak_dot.
#pragma once

#include <cstddef>
#include <cstdint>

// Loops over an array of accumulators must be unrolled, or the array would live in memory and not
// in registers. The scalar set and sanitizer builds skip this, since it makes them slow to compile.
#if defined(SEDUM_ROLLED) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SEDUM_UNROLL
#else
#define SEDUM_UNROLL _Pragma("GCC unroll 32")
#endif
#define SEDUM_INLINED __attribute__((always_inline))  // For a lambda.
#define SEDUM_INLINE inline SEDUM_INLINED

namespace sedum {

template <std::size_t Value>
struct Count {};

// Makes a run-time count a compile-time one: calls body(Count<min(count, Most)>()), for count >= 1.
template <std::size_t Most, typename Body>
static SEDUM_INLINE void dispatch_count(std::size_t count, const Body& body) {
  if constexpr (Most > 1) {
    if (count < Most) return dispatch_count<Most - 1>(count, body);
  }
  body(Count<Most>());
}

static constexpr std::size_t min_size(std::size_t a, std::size_t b) { return a < b ? a : b; }

template <typename Isa>
struct Vectors : Isa {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Isa::kLanes;

  static constexpr std::size_t kBytes = sizeof(Ints);
  // A line has 16 lanes, one for each output of a tile. Float reductions also keep 16 partial sums,
  // so that all sets add in the same order.
  static constexpr std::size_t kLineVectors = 16 / kLanes;
  // Adding 1.5 x 2^23 rounds a float to the nearest integer, and leaves that in its low bits.
  static constexpr float kRoundingMagic = 0x1.8p23F;
  static constexpr std::uint32_t kRoundingMagicBits = 0x4B400000;

  static SEDUM_INLINE Ints bits(Floats value) { return __builtin_bit_cast(Ints, value); }
  static SEDUM_INLINE Floats from_bits(Ints value) { return __builtin_bit_cast(Floats, value); }
  static SEDUM_INLINE Ints splat_int(std::uint32_t value) { return Ints{} + value; }

  // A count below kLanes touches only that many values, and loads zeros for the rest.
  static SEDUM_INLINE Floats load(const void* from, std::size_t count = kLanes) {
    Floats value;
    if (count >= kLanes) {
      __builtin_memcpy(&value, from, sizeof value);
      return value;
    }
    float lanes[kLanes] = {};
    __builtin_memcpy(lanes, from, count * sizeof(float));
    __builtin_memcpy(&value, lanes, sizeof value);
    return value;
  }

  static SEDUM_INLINE void store(void* to, Floats value, std::size_t count = kLanes) {
    if (count >= kLanes) {
      __builtin_memcpy(to, &value, sizeof value);
      return;
    }
    float lanes[kLanes];
    __builtin_memcpy(lanes, &value, sizeof value);
    __builtin_memcpy(to, lanes, count * sizeof(float));
  }

  static SEDUM_INLINE Ints load_ints(const void* from) {
    Ints value;
    __builtin_memcpy(&value, from, sizeof value);
    return value;
  }

  static SEDUM_INLINE void store_ints(void* to, Ints value) {
    __builtin_memcpy(to, &value, sizeof value);
  }

  // Quad number `index`, as the broadcast operand of a dot product. Unroll loops over the index by
  // kQuadsAtOnce, so that the compiler shares each load.
  static SEDUM_INLINE auto quad_of(const std::uint8_t* quads, std::size_t index) {
    constexpr std::size_t kRun = Isa::kQuadsAtOnce;
    const std::uint8_t* run = quads + index / kRun * kRun * sizeof(std::uint32_t);
    if constexpr (kRun == 1) {
      return Isa::splat_quad(run);
    } else {
      return typename Isa::Quad{load_ints(run), index % kRun};
    }
  }

  static SEDUM_INLINE Ints high_nibbles(Ints value) {
    if constexpr (requires { Isa::high_nibbles(value); }) return Isa::high_nibbles(value);
    return (value >> 4) & 0x0F0F0F0FU;
  }

  // Calls body(index, count) for each vector of `size` values. Tails run the same code.
  template <typename Body>
  static SEDUM_INLINE void for_each_vector(std::size_t size, const Body& body) {
    std::size_t index = 0;
    for (; index + kLanes <= size; index += kLanes) body(index, kLanes);
    if (index < size) body(index, size - index);
  }

  // Combines all lanes, and returns the 32 bits of the result.
  template <std::size_t Stride = kLanes / 2, typename Combine>
  static SEDUM_INLINE std::uint32_t reduce(Ints value, const Combine& combine) {
    if constexpr (Stride == 0) {
      std::uint32_t first;
      __builtin_memcpy(&first, &value, sizeof first);
      return first;
    } else {
      const Ints swapped = bits(Isa::template swap_lanes<Stride>(from_bits(value)));
      return reduce<Stride / 2>(combine(value, swapped), combine);
    }
  }

  static SEDUM_INLINE std::uint32_t reduce_sum(Ints value) {
    return reduce(value, [](Ints a, Ints b) { return a + b; });
  }

  static SEDUM_INLINE float reduce_sum(Floats value) {
    const auto add = [](Ints a, Ints b) { return bits(from_bits(a) + from_bits(b)); };
    return __builtin_bit_cast(float, reduce(bits(value), add));
  }

  static SEDUM_INLINE float reduce_line_sum(Floats (&sums)[kLineVectors]) {
    SEDUM_UNROLL
    for (std::size_t half = kLineVectors / 2; half > 0; half /= 2) {
      SEDUM_UNROLL
      for (std::size_t vector = 0; vector < half; ++vector) sums[vector] += sums[vector + half];
    }
    return reduce_sum(sums[0]);
  }

  static SEDUM_INLINE float reduce_max(Floats value) {
    const auto max = [](Ints a, Ints b) { return bits(Isa::max(from_bits(a), from_bits(b))); };
    return __builtin_bit_cast(float, reduce(bits(value), max));
  }

  // Absolute values are compared as integers, so that a NaN counts as the largest and reaches the
  // logits, where it is noticed.
  static SEDUM_INLINE Ints update_absmax(Ints maxima, Floats value) {
    return Isa::max_unsigned(maxima, bits(value) & 0x7FFFFFFFU);
  }

  static SEDUM_INLINE float reduce_absmax(Ints maxima) {
    const auto max = [](Ints a, Ints b) { return Isa::max_unsigned(a, b); };
    return __builtin_bit_cast(float, reduce(maxima, max));
  }

  // `size` is a multiple of 16.
  static SEDUM_INLINE float absmax_of(const float* values, std::size_t size) {
    Ints maxima{};
    for (std::size_t index = 0; index < size; index += kLanes) {
      maxima = update_absmax(maxima, load(values + index));
    }
    return reduce_absmax(maxima);
  }

  // The factor that maps `absmax` to `max_code`, or zero if all the values are nearly zero.
  static SEDUM_INLINE Floats inverse_scale(float absmax, float max_code) {
    return Isa::splat(absmax > 1e-30F ? max_code / absmax : 0);
  }

  static SEDUM_INLINE Ints to_codes(Floats value, Floats inverse) {
    return bits(Isa::fma(value, inverse, Isa::splat(kRoundingMagic))) - kRoundingMagicBits;
  }

  // 2^x within 3e-7, for x up to 126. It is exactly zero below -60, so that masked scores weigh
  // nothing and no subnormal number slows what follows.
  static SEDUM_INLINE Floats exp2(Floats x) {
    const Floats rounded = x + kRoundingMagic;
    const Floats fraction = x - (rounded - kRoundingMagic);
    Floats power = Isa::splat(1.32647140e-3F);
    power = Isa::fma(power, fraction, Isa::splat(9.67151438e-3F));
    power = Isa::fma(power, fraction, Isa::splat(5.55073379e-2F));
    power = Isa::fma(power, fraction, Isa::splat(2.40222421e-1F));
    power = Isa::fma(power, fraction, Isa::splat(6.93146978e-1F));
    power = Isa::fma(power, fraction, Isa::splat(1));
    const Floats result = from_bits(bits(power) + (bits(rounded) << 23));
    return x < -60.0F ? Floats{} : result;
  }
};

// In bytes, for streams from memory. The processor's own prefetcher stops at the end of each page.
inline constexpr std::size_t kPrefetchDistance = 8192;
inline constexpr float kLog2E = 1.44269504F;

}  // namespace sedum
