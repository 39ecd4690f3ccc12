// The layers that carry a state from token to token. Prefill keeps their recurrent form, so that it
// rounds exactly as decoding does.
#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/table.h"

namespace sedum {

template <typename Isa>
struct RecurrentKernels {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  static constexpr std::size_t kParts = V::kParts;
  // Sums down a strip run as this many chains, to hide the latency of adding.
  static constexpr std::size_t kChains = 4;

  static void convolve(const ConvolutionRow& given) {
    const ConvolutionRow row = given;  // A copy, which the stores below cannot change.
    V::each_vector(row.size, [&](std::size_t index, std::size_t count) {
      Floats newest = V::load(row.values + index, count);
      if (row.factors != nullptr) newest *= V::load(row.factors + index, count);
      Floats sum = row.bias != nullptr ? V::load(row.bias + index, count) : Floats{};
      std::size_t place = index;
      for (std::size_t tap = 0; tap + 1 < row.taps; ++tap, place += row.stride) {
        const Floats earlier = V::load(row.history + place, count);
        sum = V::fma(earlier, V::load(row.weights + place, count), sum);
        if (tap > 0) V::store(row.new_history + place - row.stride, earlier, count);
      }
      V::store(row.new_history + place - row.stride, newest, count);
      V::store(row.out + index, V::fma(newest, V::load(row.weights + place, count), sum), count);
    });
  }

  // Sums term(key channel, part, sum so far) over the key channels, for each part of a strip.
  template <typename Term>
  static SEDUM_INLINE void sum_down(std::size_t key_dim, Floats (&totals)[kParts],
                                    const Term& term) {
    Floats sums[kChains][kParts] = {};
    for (std::size_t start = 0; start < key_dim; start += kChains) {
      SEDUM_UNROLL
      for (std::size_t chain = 0; chain < kChains; ++chain) {
        SEDUM_UNROLL
        for (std::size_t part = 0; part < kParts; ++part) {
          sums[chain][part] = term(start + chain, part, sums[chain][part]);
        }
      }
    }
    SEDUM_UNROLL
    for (std::size_t part = 0; part < kParts; ++part) {
      totals[part] = (sums[0][part] + sums[1][part]) + (sums[2][part] + sums[3][part]);
    }
  }

  // A strip meets every row before the next is touched, and so stays in the first-level cache.
  static void delta_rule(const DeltaRows& head) {
    const std::size_t key_dim = head.key_dim;
    for (std::size_t column = 0; column < head.value_dim; column += kDeltaStrip) {
      const float* state = head.state + column * key_dim;
      float* new_state = head.new_state + column * key_dim;
      for (std::size_t row = 0; row < head.rows; ++row, state = new_state) {
        const DeltaGates gates = head.gates[row];
        const float* query = head.queries + row * head.stride;
        const float* key = head.keys + row * head.stride;
        const auto place = [](std::size_t channel, std::size_t part) {
          return channel * kDeltaStrip + part * V::kLanes;
        };

        Floats updates[kParts];
        sum_down(key_dim, updates, [&](std::size_t channel, std::size_t part, Floats sum) {
          if (row == 0 && part == 0) {
            __builtin_prefetch(state + place(channel + key_dim, 0));
            __builtin_prefetch(new_state + place(channel, 0), 1);
          }
          return V::fma(V::load(state + place(channel, part)), V::splat(key[channel]), sum);
        });
        SEDUM_UNROLL
        for (std::size_t part = 0; part < kParts; ++part) {
          const Floats value = V::load(head.values + row * head.stride + column + part * V::kLanes);
          const Floats recalled = updates[part] * (gates.decay * gates.key_scale);
          updates[part] = (value - recalled) * (gates.strength * gates.key_scale);
        }

        Floats outputs[kParts];
        sum_down(key_dim, outputs, [&](std::size_t channel, std::size_t part, Floats sum) {
          const Floats kept = V::load(state + place(channel, part)) * gates.decay;
          const Floats updated = V::fma(updates[part], V::splat(key[channel]), kept);
          V::store(new_state + place(channel, part), updated);
          return V::fma(updated, V::splat(query[channel]), sum);
        });
        SEDUM_UNROLL
        for (std::size_t part = 0; part < kParts; ++part) {
          V::store(head.out + row * head.out_stride + column + part * V::kLanes,
                   outputs[part] * gates.query_scale);
        }
      }
    }
  }
};

}  // namespace sedum
