#include <cmath>

#include "backends/reference/ops.h"

namespace sedum::reference {
namespace {

Row unit_vector(const float* values, std::size_t size, float epsilon) {
  Row unit(values, values + size);
  const float length = std::sqrt(dot(values, values, size) + epsilon);
  for (float& value : unit) value /= length;
  return unit;
}

}  // namespace

Rows causal_conv(Rows x, const Tensor& taps, const float* bias, std::span<float> history) {
  for (Row& row : x) {
    Row window(history.begin(), history.end());
    window.insert(window.end(), row.begin(), row.end());
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = bias == nullptr ? 0 : bias[column];
      for (std::size_t index = column; index < window.size(); index += row.size()) {
        row[column] += window[index] * taps.floats()[index];
      }
    }
    std::ranges::copy(std::span(window).subspan(row.size()), history.begin());
  }
  return x;
}

// Each head keeps a matrix that maps keys to values. A token lets it decay, moves what it gives for
// the token's key towards the token's value, and then reads it with the query.
Row delta_rule(const ops::DeltaRule& op, const Weights& weights, const Row& packed,
               const Row& decays, const Row& strengths, float* state) {
  const DeltaHeads& heads = op.heads;
  const std::size_t size = heads.key_dim;
  Row out(heads.values_width());
  for (std::size_t head = 0; head < heads.value_heads; ++head) {
    const std::size_t start = heads.key_head_of(head) * size;
    const Row query = unit_vector(&packed[start], size, op.epsilon);
    const Row key = unit_vector(&packed[heads.keys_width() + start], size, op.epsilon);
    const double softplus =
        std::log1p(std::exp(double{decays[head] + weights.vector(op.decay_bias)[head]}));
    const auto decay =
        static_cast<float>(std::exp(weights.vector(op.decay_scale)[head] * softplus));
    const float strength = 1 / (1 + std::exp(-strengths[head]));
    for (std::size_t channel = head * heads.value_dim; channel < (head + 1) * heads.value_dim;
         ++channel) {
      float* memory = state + channel * size;
      const float value = packed[2 * heads.keys_width() + channel];
      const float update = strength * (value - decay * dot(memory, key.data(), size));
      for (std::size_t index = 0; index < size; ++index) {
        memory[index] = decay * memory[index] + update * key[index];
      }
      out[channel] = dot(memory, query.data(), size) / std::sqrt(static_cast<float>(size));
    }
  }
  return out;
}

}  // namespace sedum::reference
