// Kernels over one row of floats: the parts of norms, activations, RoPE, the Hadamard transform and
// softmax. table.h gives the formula of each. A row's last, partial vector runs the same code as
// the others on zero-padded lanes, and never a scalar loop, so an element's result does not depend
// on its position or on the vector width.
#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/table.h"

namespace sedum {

template <typename Isa>
struct RowKernels {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  static constexpr std::size_t kLanes = V::kLanes;

  // Calls add(sums, index, count) for each vector of a row, and reduces the 16 partial sums.
  template <typename Add>
  static SEDUM_INLINE float sum_over(std::size_t size, const Add& add) {
    Floats sums[V::kLineVectors] = {};
    std::size_t start = 0;
    for (; start + 16 <= size; start += 16) {
      SEDUM_UNROLL
      for (std::size_t vector = 0; vector < V::kLineVectors; ++vector) {
        sums[vector] = add(sums[vector], start + vector * kLanes, kLanes);
      }
    }
    SEDUM_UNROLL
    for (std::size_t vector = 0; vector < V::kLineVectors; ++vector) {
      const std::size_t index = start + vector * kLanes;
      if (index < size) sums[vector] = add(sums[vector], index, size - index);
    }
    return V::reduce_line_sum(sums);
  }

  static float sum_squares(const float* values, std::size_t size) {
    return sum_over(size, [=](Floats sums, std::size_t index, std::size_t count) {
      const Floats value = V::load(values + index, count);
      return V::fma(value, value, sums);
    });
  }

  static void scale(const float* values, float scale, const float* factors, std::size_t size,
                    float* out) {
    V::for_each_vector(size, [=](std::size_t index, std::size_t count) {
      Floats value = V::load(values + index, count) * scale;
      if (factors != nullptr) value *= V::load(factors + index, count);
      V::store(out + index, value, count);
    });
  }

  static float sum(const float* values, std::size_t size) {
    return sum_over(size, [=](Floats sums, std::size_t index, std::size_t count) {
      return sums + V::load(values + index, count);
    });
  }

  static void affine(const float* values, float shift, float scale, const float* factors,
                     const float* bias, std::size_t size, float* out) {
    V::for_each_vector(size, [=](std::size_t index, std::size_t count) {
      Floats value = (V::load(values + index, count) + shift) * scale;
      if (factors != nullptr) value *= V::load(factors + index, count);
      if (bias != nullptr) value += V::load(bias + index, count);
      V::store(out + index, value, count);
    });
  }

  // Comparing, unlike a minimum, keeps a NaN.
  static void clamp(const float* values, float least, float greatest, std::size_t size,
                    float* out) {
    V::for_each_vector(size, [=](std::size_t index, std::size_t count) {
      const Floats value = V::load(values + index, count);
      const Floats raised = value < least ? V::splat(least) : value;
      V::store(out + index, raised > greatest ? V::splat(greatest) : raised, count);
    });
  }

  static void filter(const float* const* rows, const float* weights, std::size_t taps,
                     const float* bias, std::size_t size, float* out) {
    V::for_each_vector(size, [=](std::size_t index, std::size_t count) {
      Floats total = bias != nullptr ? V::load(bias + index, count) : Floats{};
      for (std::size_t tap = 0; tap < taps; ++tap) {
        if (rows[tap] == nullptr) continue;
        total = V::fma(V::load(rows[tap] + index, count),
                       V::load(weights + tap * size + index, count), total);
      }
      V::store(out + index, total, count);
    });
  }

  static void add(const float* left, const float* right, std::size_t size, float* out) {
    V::for_each_vector(size, [=](std::size_t index, std::size_t count) {
      V::store(out + index, V::load(left + index, count) + V::load(right + index, count), count);
    });
  }

  // 1 + e^-x, with x clamped so that the exponential cannot overflow.
  static SEDUM_INLINE Floats sigmoid_denominator(Floats x) {
    return 1.0F + V::exp2(V::max(x, V::splat(-40)) * -kLog2E);
  }

  // max(x, 0) - |x| x the normal distribution's tail past |x|, by Abramowitz and Stegun's 26.2.17.
  static SEDUM_INLINE Floats exact_gelu(Floats x) {
    const Floats magnitude = V::from_bits(V::bits(x) & 0x7FFFFFFFU);
    const Floats t = 1.0F / V::fma(magnitude, V::splat(0.2316419F), V::splat(1));
    Floats series = V::fma(t, V::splat(0.530702714F), V::splat(-0.726576013F));
    series = V::fma(series, t, V::splat(0.710706871F));
    series = V::fma(series, t, V::splat(-0.142248368F));
    series = V::fma(series, t, V::splat(0.127414796F));
    const Floats tail = series * t * V::exp2(x * x * (-0.5F * kLog2E));
    return V::fma(-magnitude, tail, (x + magnitude) * 0.5F);
  }

  static void activate(Activation activation, const float* values, const float* factors,
                       std::size_t size, float* out) {
    const auto apply = [=](const auto& function) {
      V::for_each_vector(size, [=](std::size_t index, std::size_t count) {
        Floats value = function(V::load(values + index, count));
        if (factors != nullptr) value *= V::load(factors + index, count);
        V::store(out + index, value, count);
      });
    };
    // The clamp in sigmoid_denominator would lose a NaN. Adding x * 0 brings it back.
    const auto sigmoid = [](Floats x) { return 1.0F / sigmoid_denominator(x) + x * 0.0F; };
    switch (activation) {
      case Activation::kSilu:
        return apply([](Floats x) { return x / sigmoid_denominator(x); });
      case Activation::kGelu:
        return apply([](Floats x) {
          return x / sigmoid_denominator(
                         x * V::fma(x * x, V::splat(0.0713548163F), V::splat(1.59576912F)));
        });
      case Activation::kSigmoid:
        return apply(sigmoid);
      case Activation::kTanh:
        return apply([=](Floats x) { return sigmoid(x + x) * 2.0F - 1.0F; });
      case Activation::kExactGelu:
        return apply([](Floats x) { return exact_gelu(x); });
      case Activation::kRelu:
        return apply([](Floats x) { return x < 0.0F ? Floats{} : x; });
    }
  }

  static void rope(const float* values, const float* cosines, const float* sines, std::size_t half,
                   float* out) {
    V::for_each_vector(half, [=](std::size_t index, std::size_t count) {
      const Floats first = V::load(values + index, count);
      const Floats second = V::load(values + half + index, count);
      const Floats cosine = V::load(cosines + index, count);
      const Floats sine = V::load(sines + index, count);
      V::store(out + index, V::fma(first, cosine, -(second * sine)), count);
      V::store(out + half + index, V::fma(second, cosine, first * sine), count);
    });
  }

  // The butterfly stages of the fast Walsh-Hadamard transform whose stride is within one vector.
  template <std::size_t Stride = 1>
  static SEDUM_INLINE Floats butterflies_within(Floats value) {
    if constexpr (Stride < kLanes) {
      float signs[kLanes];
      SEDUM_UNROLL
      for (std::size_t lane = 0; lane < kLanes; ++lane) signs[lane] = (lane & Stride) != 0 ? -1 : 1;
      const Floats swapped = V::template swap_lanes<Stride>(value);
      return butterflies_within<2 * Stride>(V::fma(value, V::load(signs), swapped));
    }
    return value;
  }

  // Each block is transformed in registers: first within each vector, and then between vectors.
  template <std::size_t Block>
  static void hadamard_blocks(const float* values, const float* factors, std::size_t size,
                              float* out) {
    constexpr std::size_t kVectors = Block / kLanes;
    const float normaliser = 1 / __builtin_sqrtf(Block);
    for (std::size_t start = 0; start < size; start += Block) {
      Floats block[kVectors];
      SEDUM_UNROLL
      for (std::size_t vector = 0; vector < kVectors; ++vector) {
        Floats value = V::load(values + start + vector * kLanes);
        if (factors != nullptr) value *= V::load(factors + start + vector * kLanes);
        block[vector] = butterflies_within(value);
      }
      SEDUM_UNROLL
      for (std::size_t stride = 1; stride < kVectors; stride *= 2) {
        SEDUM_UNROLL
        for (std::size_t vector = 0; vector < kVectors; ++vector) {
          if ((vector & stride) != 0) continue;
          const Floats low = block[vector];
          const Floats high = block[vector | stride];
          block[vector] = low + high;
          block[vector | stride] = low - high;
        }
      }
      SEDUM_UNROLL
      for (std::size_t vector = 0; vector < kVectors; ++vector) {
        V::store(out + start + vector * kLanes, block[vector] * normaliser);
      }
    }
  }

  static void hadamard(const float* values, const float* factors, std::size_t size,
                       std::size_t block, float* out) {
    if (block == 128) return hadamard_blocks<128>(values, factors, size, out);
    if (block == 64) return hadamard_blocks<64>(values, factors, size, out);
    if (block == 32) return hadamard_blocks<32>(values, factors, size, out);
    hadamard_blocks<16>(values, factors, size, out);
  }

  static float exponentials(const float* values, float shift, float scale, std::size_t size,
                            float* out) {
    const float factor = scale * kLog2E;
    return sum_over(size, [=](Floats sums, std::size_t index, std::size_t count) {
      V::store(out + index, V::exp2((V::load(values + index, count) - shift) * factor), count);
      // Loading it back drops the lanes past the end.
      return sums + V::load(out + index, count);
    });
  }

  static std::size_t find_above(const float* values, std::size_t size, float threshold) {
    std::size_t index = 0;
    while (index + kLanes <= size && !V::any_above(V::load(values + index), V::splat(threshold))) {
      index += kLanes;
    }
    while (index < size && !(values[index] > threshold)) ++index;
    return index;
  }
};

}  // namespace sedum
