// Vector helpers built on an instruction set's struct, called `Isa` throughout. It supplies:
//
//   kLanes, Floats, Ints     Vectors of 32-bit lanes, with C++'s operators. Ints are unsigned, so
//                            they wrap; only final sums must fit.
//   splat, splat_quad        One float, or four bytes from memory, in every lane.
//   fma, min, max, max_unsigned, any_above, to_floats, swap_lanes<stride>
//   load_int8, load_int16, load_f16, load_bf16, store_low_bytes
//   kQuadsAtOnce             How many quads a dot product's operand holds. With more than one, the
//                            set has a struct Quad, which picks one of them.
//   dot, kDotBias            Adds four byte products to each lane. If the bias is 128, the first
//                            operand is unsigned. Each pair of products must fit 16 bits, except
//                            for sets that use BytePanel.
//   Narrow, narrow_dot, narrow_start, narrow_from, narrow_scales, widen
//                            The same for sums that fit 16 bits, which may be cheaper:
//                            kNarrowIsCheaper says whether it is.
//   look_up                  Replaces each byte, which is below 16, by that entry of a table.
//   signed_dot, kSignedDotBias   The same for signed bytes; it may add the bias to the first.
//   pin                      Makes the compiler hold a value in a register, as it stands.
//   kRegisters
//
// A set also supplies what its panel of weights uses, and may supply high_nibbles and peak_dot.
#pragma once

#include <cstddef>
#include <cstdint>

// Loops over a tile of registers must vanish, or the tile would live in memory. Where speed is not
// the point, that only makes for a slow build.
#if defined(SEDUM_ROLLED) || defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define SEDUM_UNROLL
#else
#define SEDUM_UNROLL _Pragma("GCC unroll 32")
#endif
#define SEDUM_INLINE inline __attribute__((always_inline))

namespace sedum {

template <std::size_t Value>
struct Count {
  static constexpr std::size_t kValue = Value;
};

// Calls body(Count<count>()), for a count from 1 to Most.
template <std::size_t Most, typename Body>
static SEDUM_INLINE void with_count(std::size_t count, const Body& body) {
  if constexpr (Most > 1) {
    if (count < Most) return with_count<Most - 1>(count, body);
  }
  body(Count<Most>());
}

static constexpr std::size_t least(std::size_t a, std::size_t b) { return a < b ? a : b; }

template <typename Isa>
struct Vectors : Isa {
  using Floats = typename Isa::Floats;
  using Ints = typename Isa::Ints;
  using Isa::kLanes;

  static constexpr std::size_t kBytes = sizeof(Ints);
  // Vectors in a tile's 16 rows. Float sums also keep 16 lanes, so that all sets add in one order.
  static constexpr std::size_t kParts = 16 / kLanes;
  // Adding this leaves a float's nearest integer in its low bits.
  static constexpr float kRounder = 0x1.8p23F;
  static constexpr std::uint32_t kRounderBits = 0x4B400000;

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

  // A quad as an operand for every lane. Loop over the index in unrolled runs of kQuadsAtOnce.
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
  static SEDUM_INLINE void each_vector(std::size_t size, const Body& body) {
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

  static SEDUM_INLINE std::uint32_t sum_of(Ints value) {
    return reduce(value, [](Ints a, Ints b) { return a + b; });
  }

  static SEDUM_INLINE float sum_of(Floats value) {
    const auto add = [](Ints a, Ints b) { return bits(from_bits(a) + from_bits(b)); };
    return __builtin_bit_cast(float, reduce(bits(value), add));
  }

  static SEDUM_INLINE float sum_of_parts(Floats (&parts)[kParts]) {
    SEDUM_UNROLL
    for (std::size_t half = kParts / 2; half > 0; half /= 2) {
      SEDUM_UNROLL
      for (std::size_t part = 0; part < half; ++part) parts[part] += parts[part + half];
    }
    return sum_of(parts[0]);
  }

  static SEDUM_INLINE float max_of(Floats value) {
    const auto max = [](Ints a, Ints b) { return bits(Isa::max(from_bits(a), from_bits(b))); };
    return __builtin_bit_cast(float, reduce(bits(value), max));
  }

  // Magnitudes are compared as integers, so that a NaN wins and reaches the logits.
  static SEDUM_INLINE Ints with_magnitude(Ints peaks, Floats value) {
    return Isa::max_unsigned(peaks, bits(value) & 0x7FFFFFFFU);
  }

  static SEDUM_INLINE float peak_of(Ints peaks) {
    const auto max = [](Ints a, Ints b) { return Isa::max_unsigned(a, b); };
    return __builtin_bit_cast(float, reduce(peaks, max));
  }

  // `size` is a multiple of 16.
  static SEDUM_INLINE float peak_of(const float* values, std::size_t size) {
    Ints peaks{};
    for (std::size_t index = 0; index < size; index += kLanes) {
      peaks = with_magnitude(peaks, load(values + index));
    }
    return peak_of(peaks);
  }

  // What to multiply by, so that `peak` becomes `code`.
  static SEDUM_INLINE Floats inverse_step(float peak, float code) {
    return Isa::splat(peak > 1e-30F ? code / peak : 0);
  }

  static SEDUM_INLINE Ints to_codes(Floats value, Floats inverse) {
    return bits(Isa::fma(value, inverse, Isa::splat(kRounder))) - kRounderBits;
  }

  // 2^x within 3e-7, for x up to 126. It is exactly zero below -60, so that masked scores weigh
  // nothing and no subnormal number slows what follows.
  static SEDUM_INLINE Floats exp2(Floats x) {
    const Floats rounded = x + kRounder;
    const Floats fraction = x - (rounded - kRounder);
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
