// The layers that carry a fixed-size state from token to token: the short causal convolution, and
// the gated delta rule of linear attention. Transformers runs the delta rule in a chunked form for
// prefill, which rounds differently from its recurrent form. Here prefill also goes token by token,
// so that it gives exactly the bits of decoding.
#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/table.h"

namespace sedum {

template <typename Isa>
struct RecurrentKernels {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  // A sum over the key channels uses this many accumulators, to hide the latency of adding.
  static constexpr std::size_t kAccumulators = 4;

  static void convolve(const ConvolutionRow& given) {
    const ConvolutionRow row = given;  // A local copy cannot alias the stores below.
    V::for_each_vector(row.size, [&](std::size_t index, std::size_t count) {
      Floats newest = V::load(row.values + index, count);
      if (row.factors != nullptr) newest *= V::load(row.factors + index, count);
      Floats sum = row.bias != nullptr ? V::load(row.bias + index, count) : Floats{};
      std::size_t offset = index;
      for (std::size_t tap = 0; tap + 1 < row.taps; ++tap, offset += row.stride) {
        const Floats earlier = V::load(row.history + offset, count);
        sum = V::fma(earlier, V::load(row.weights + offset, count), sum);
        if (tap > 0) V::store(row.new_history + offset - row.stride, earlier, count);
      }
      V::store(row.new_history + offset - row.stride, newest, count);
      V::store(row.out + index, V::fma(newest, V::load(row.weights + offset, count), sum), count);
    });
  }

  // Folds term(key channel, vector, sum so far) over the key channels, for each vector of a strip.
  template <typename Term>
  static SEDUM_INLINE void sum_over_keys(std::size_t key_dim, Floats (&totals)[V::kLineVectors],
                                         const Term& term) {
    Floats sums[kAccumulators][V::kLineVectors] = {};
    for (std::size_t start = 0; start < key_dim; start += kAccumulators) {
      SEDUM_UNROLL
      for (std::size_t chain = 0; chain < kAccumulators; ++chain) {
        SEDUM_UNROLL
        for (std::size_t vector = 0; vector < V::kLineVectors; ++vector) {
          sums[chain][vector] = term(start + chain, vector, sums[chain][vector]);
        }
      }
    }
    SEDUM_UNROLL
    for (std::size_t vector = 0; vector < V::kLineVectors; ++vector) {
      totals[vector] = (sums[0][vector] + sums[1][vector]) + (sums[2][vector] + sums[3][vector]);
    }
  }

  // The value channels are independent, so one strip of the state is taken through all the rows
  // before the next, and stays in the L1 cache. Each row makes two passes over the strip: the first
  // computes key . S, and the second updates S and computes query . S.
  static void delta_rule(const DeltaRows& head) {
    const std::size_t key_dim = head.key_dim;
    for (std::size_t column = 0; column < head.value_dim; column += kDeltaStrip) {
      const float* state = head.state + column * key_dim;
      float* new_state = head.new_state + column * key_dim;
      for (std::size_t row = 0; row < head.rows; ++row, state = new_state) {
        const DeltaGates gates = head.gates[row];
        const float* query = head.queries + row * head.stride;
        const float* key = head.keys + row * head.stride;
        const auto offset = [](std::size_t channel, std::size_t vector) {
          return channel * kDeltaStrip + vector * V::kLanes;
        };

        Floats deltas[V::kLineVectors];
        sum_over_keys(key_dim, deltas, [&](std::size_t channel, std::size_t vector, Floats sum) {
          if (row == 0 && vector == 0) {
            __builtin_prefetch(state + offset(channel + key_dim, 0));
            __builtin_prefetch(new_state + offset(channel, 0), 1);
          }
          return V::fma(V::load(state + offset(channel, vector)), V::splat(key[channel]), sum);
        });
        SEDUM_UNROLL
        for (std::size_t vector = 0; vector < V::kLineVectors; ++vector) {
          const Floats value =
              V::load(head.values + row * head.stride + column + vector * V::kLanes);
          const Floats predicted = deltas[vector] * (gates.decay * gates.key_scale);
          deltas[vector] = (value - predicted) * (gates.strength * gates.key_scale);
        }

        Floats outputs[V::kLineVectors];
        sum_over_keys(key_dim, outputs, [&](std::size_t channel, std::size_t vector, Floats sum) {
          const Floats decayed = V::load(state + offset(channel, vector)) * gates.decay;
          const Floats updated = V::fma(deltas[vector], V::splat(key[channel]), decayed);
          V::store(new_state + offset(channel, vector), updated);
          return V::fma(updated, V::splat(query[channel]), sum);
        });
        SEDUM_UNROLL
        for (std::size_t vector = 0; vector < V::kLineVectors; ++vector) {
          V::store(head.out + row * head.out_stride + column + vector * V::kLanes,
                   outputs[vector] * gates.query_scale);
        }
      }
    }
  }
};

}  // namespace sedum
