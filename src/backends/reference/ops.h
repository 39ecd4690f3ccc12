// The reference's operations that an ordinary transformer decoder does without.
#pragma once

#include <numeric>

#include "backends/backend.h"
#include "graph/weights.h"

namespace sedum::reference {

using Row = std::vector<float>;
using Rows = std::vector<Row>;

inline float dot(const float* left, const float* right, std::size_t size) {
  return static_cast<float>(std::transform_reduce(left, left + size, right, 0.0));
}

inline void add_weighted(const float* values, float weight, Row& sum) {
  for (float& value : sum) value += weight * *values++;
}

Row softmax(Row scores);

// ---- Recurrences ----

// `history` holds the last inputs, the oldest first.
Rows causal_conv(Rows x, const Tensor& taps, const float* bias, std::span<float> history);
// One token. `state` has a row of key channels for each value channel.
Row delta_rule(const ops::DeltaRule& op, const Weights& weights, const Row& packed,
               const Row& decays, const Row& strengths, float* state);

// ---- Encoders ----

Rows relative_positions(const RopeTable& table, std::size_t rows);
Rows resized_positions(const Tensor& table, Grid grid, std::size_t side);
Rows unfold(const ops::Unfold& op, const Rows& x);
Rows depthwise_conv(const Rows& x, const Tensor& taps, std::size_t rows_behind);
Rows subsample(const ops::Subsample& op, const Weights& weights, Rows x);
Rows pool_squares(const ops::PoolSquares& op, const Rows& x, Grid grid);
Rows pool_sequences(const Rows& x, std::span<const Sequence> sequences, Pooling pooling);

// ---- Streams ----

// The rows that the history holds, and then `x`, whose first is at `position`. It is kept in turn.
Rows after_history(const Rows& x, std::size_t position, const History& history,
                   const Stream& stream);

struct ChunkRows {
  const Rows& queries;
  const Rows& distance_queries;
  Rows keys;  // These two start with their histories.
  Rows values;
};
Rows chunk_attention(const ops::ChunkAttention& op, const Tensor& distance_keys,
                     const ChunkRows& given, const Stream& stream);

}  // namespace sedum::reference
