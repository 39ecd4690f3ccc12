#include "backends/sound_tower.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sedum {
namespace {

constexpr std::size_t kSide = 3;

// Each is [column][channel], or null if it lies past either end.
using ThreeRows = std::array<const float*, kSide>;

// The rows around twice `row`, of `length` in all.
template <typename RowAt>
ThreeRows rows_around(std::size_t row, std::size_t length, const RowAt& row_at) {
  ThreeRows rows{};
  for (std::size_t tap = 0; tap < kSide; ++tap) {
    if (2 * row + tap >= 1 && 2 * row + tap - 1 < length) rows[tap] = row_at(2 * row + tap - 1);
  }
  return rows;
}

// One row of a layer's result, which has half as many columns.
void convolve_row(const ops::DenseSubsample::Layer& layer, float epsilon, const Weights& weights,
                  const Kernels& kernels, const ThreeRows& rows, std::size_t columns, float* out) {
  const Tensor& weight = weights.tensors[layer.weight];
  const std::size_t depth = weight.rows / (kSide * kSide);
  const std::size_t channels = weight.columns;
  std::vector<float> patches(columns / 2 * weight.rows);
  for (std::size_t column = 0; column < columns / 2; ++column) {
    for (std::size_t tap = 0; tap < kSide * kSide; ++tap) {
      const std::size_t place = 2 * column + tap % kSide;
      if (rows[tap / kSide] == nullptr || place == 0) continue;
      const float* values = rows[tap / kSide] + (place - 1) * depth;
      for (std::size_t channel = 0; channel < depth; ++channel)
        patches[column * weight.rows + channel * kSide * kSide + tap] = values[channel];
    }
  }
  kernels.multiply_columns({.left = {patches.data(), columns / 2, weight.rows, weight.rows},
                            .right = weight.floats(),
                            .columns = channels,
                            .scale = 1,
                            .out = out,
                            .stride = channels});

  const auto size = static_cast<float>(channels);
  for (float* cell = out; cell < out + columns / 2 * channels; cell += channels) {
    kernels.affine(cell, -kernels.sum(cell, channels) / size, 1, nullptr, nullptr, channels, cell);
    const float scale = 1 / std::sqrt(kernels.sum_squares(cell, channels) / size + epsilon);
    kernels.scale(cell, scale, weights.vector(layer.norm_weight), channels, cell);
    kernels.activate(Activation::kRelu, cell, nullptr, channels, cell);
  }
}

}  // namespace

void write_sinusoids(const ops::DistanceSinusoids& op, std::size_t distance, std::span<float> out) {
  constexpr float kLongestTimescale = 10000;
  std::ranges::fill(out, 0.0F);
  const std::size_t half = out.size() / 2;
  const float step = std::log(kLongestTimescale) / static_cast<float>(half - 1);
  for (std::size_t index = 0; index < half && distance < op.count; ++index) {
    const float angle = static_cast<float>(distance) * std::exp(static_cast<float>(index) * -step);
    out[index] = std::sin(angle);
    out[half + index] = std::cos(angle);
  }
}

// The first layer's result is over ten times the input's size, so its three rows are made on the
// spot.
void subsample_row(const ops::DenseSubsample& op, const Weights& weights, const Kernels& kernels,
                   const FloatRows& frames, std::size_t row, float* out) {
  const std::size_t width = frames.columns / 2 * weights.tensors[op.layers[0].weight].columns;
  std::vector<float> halved(kSide * width);
  const auto frame_at = [&](std::size_t index) { return frames.values + index * frames.stride; };
  const auto halved_at = [&](std::size_t index) {
    float* values = &halved[index % kSide * width];
    convolve_row(op.layers[0], op.epsilon, weights, kernels,
                 rows_around(index, frames.rows, frame_at), frames.columns, values);
    return values;
  };
  convolve_row(op.layers[1], op.epsilon, weights, kernels,
               rows_around(row, divide_up(frames.rows, 2), halved_at), frames.columns / 2, out);
}

void attend_locally(const ops::LocalAttention& op, const Weights& weights, const RowReader& row_of,
                    std::size_t row, std::span<float> out) {
  const Tensor& factors = weights.tensors[op.query_factors];
  const std::size_t head_dim = factors.columns;
  std::vector<float> query(head_dim);
  std::vector<float> shares(std::min(op.window, row + 1));  // By distance.
  std::ranges::fill(out, 0.0F);
  for (std::size_t start = 0; start < out.size(); start += head_dim) {
    const float* given = row_of(op.queries, row) + start;
    for (std::size_t channel = 0; channel < head_dim; ++channel)
      query[channel] = given[channel] * op.query_scale * factors.floats()[channel];
    const auto dot = [&](const float* key) {
      return std::transform_reduce(query.begin(), query.end(), key + start, 0.0F);
    };
    for (std::size_t distance = 0; distance < shares.size(); ++distance) {
      const float score = dot(row_of(op.keys, row - distance)) * op.key_scale +
                          dot(row_of(op.distance_keys, distance));
      shares[distance] = op.soft_cap * std::tanh(score / op.soft_cap);
    }

    const float peak = std::ranges::max(shares);
    for (float& share : shares) share = std::exp(share - peak);
    const float total = std::reduce(shares.begin(), shares.end());
    for (std::size_t distance = 0; distance < shares.size(); ++distance) {
      const float* values = row_of(op.values, row - distance);
      const float share = shares[distance] / total;
      for (std::size_t column = start; column < start + head_dim; ++column)
        out[column] += share * values[column];
    }
  }
}

}  // namespace sedum
