#include "backends/reference/ops.h"

#include <algorithm>
#include <cmath>

#include "backends/positions.h"

namespace sedum::reference {
namespace {

Row unit_vector(const float* values, std::size_t size, float epsilon) {
  Row unit(values, values + size);
  const float length = std::sqrt(dot(values, values, size) + epsilon);
  for (float& value : unit) value /= length;
  return unit;
}

// An index that has wrapped below zero is past the end too.
float value_or_zero(const Rows& x, std::size_t row, std::size_t column) {
  return row < x.size() && column < x[row].size() ? x[row][column] : 0;
}

// Rows are [bin][channel]. An input of one channel is read by all the output's.
// It has `padding` zeros before each axis, and one after.
Rows halved(const Rows& x, std::size_t depth, const Tensor& taps, const float* bias,
            std::size_t padding) {
  const std::size_t channels = taps.columns;
  const auto half_of = [&](std::size_t size) { return (size + padding) / 2; };
  Rows out(half_of(x.size()), Row(half_of(x[0].size() / depth) * channels));
  for (std::size_t row = 0; row < out.size(); ++row) {
    for (std::size_t column = 0; column < out[row].size(); ++column) {
      const std::size_t channel = column % channels;
      out[row][column] = bias[channel];
      for (std::size_t tap = 0; tap < taps.rows; ++tap) {
        const std::size_t bin = column / channels * 2 + tap % 3 - padding;
        out[row][column] +=
            taps.floats()[tap * channels + channel] *
            value_or_zero(x, 2 * row + tap / 3 - padding, bin * depth + channel % depth);
      }
    }
  }
  return out;
}

Row mixed(const Row& row, const Tensor& weight, const float* bias) {
  const std::size_t channels = weight.columns;
  Row out(row.size());
  for (std::size_t column = 0; column < row.size(); ++column) {
    const std::size_t channel = column % channels;
    out[column] = bias[channel];
    for (std::size_t other = 0; other < channels; ++other) {
      out[column] += row[column - channel + other] * weight.floats()[other * channels + channel];
    }
  }
  return out;
}

}  // namespace

Row softmax(Row scores) {
  const float peak = std::ranges::max(scores);
  for (float& score : scores) score = std::exp(score - peak);
  const auto total = static_cast<float>(std::accumulate(scores.begin(), scores.end(), 0.0));
  for (float& score : scores) score /= total;
  return scores;
}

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

Rows relative_positions(const RopeTable& table, std::size_t rows) {
  Rows out(2 * rows);
  for (std::size_t row = 0; row < out.size(); ++row) {
    const float distance = static_cast<float>(rows - 1) - static_cast<float>(row);
    for (const float frequency : table.frequencies) {
      out[row].insert(out[row].end(),
                      {std::sin(distance * frequency), std::cos(distance * frequency)});
    }
  }
  return out;
}

Rows unfold(const ops::Unfold& op, const Rows& x) {
  const std::size_t taps = op.taps;
  const std::size_t stride = op.stride;
  Rows out(x.size() / stride, Row(x[0].size() * taps));
  for (std::size_t row = 0; row < out.size(); ++row) {
    for (std::size_t column = 0; column < out[row].size(); ++column) {
      out[row][column] = value_or_zero(x, row * stride + column % taps - taps / 2, column / taps);
    }
  }
  return out;
}

Rows depthwise_conv(const Rows& x, const Tensor& taps, std::size_t rows_behind) {
  Rows out(x.size(), Row(taps.columns));
  for (std::size_t row = 0; row < x.size(); ++row) {
    for (std::size_t index = 0; index < taps.rows * taps.columns; ++index) {
      const std::size_t column = index % taps.columns;
      out[row][column] +=
          taps.floats()[index] * value_or_zero(x, row + index / taps.columns - rows_behind, column);
    }
  }
  return out;
}

Rows subsample(const ops::Subsample& op, const Weights& weights, Rows x) {
  const auto weight = [&](std::size_t layer) -> const Tensor& {
    return weights.tensors[op.layers[layer].weight];
  };
  const auto bias = [&](std::size_t layer) { return weights.vector(op.layers[layer].bias); };
  const std::size_t channels = op.channels;
  for (std::size_t layer = 0; layer < op.layers.size(); layer += 2) {
    x = layer == 0 ? halved(x, 1, weight(0), bias(0), op.leading_columns())
                   : halved(x, channels, weight(layer - 1), bias(layer - 1), op.leading_columns());
    for (Row& row : x) {
      if (layer > 0) row = mixed(row, weight(layer), bias(layer));
      for (float& value : row) value = std::max(value, 0.0F);
    }
  }
  for (Row& row : x) {
    const Row by_bin = row;
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column % channels * (row.size() / channels) + column / channels] = by_bin[column];
    }
  }
  return x;
}

Rows chunk_attention(const ops::ChunkAttention& op, const Tensor& distance_keys,
                     const ChunkRows& given, const Stream& stream) {
  const std::size_t chunk = stream.chunk_for(op);
  const std::size_t width = distance_keys.columns;
  const std::size_t end = stream.position + given.queries.size();
  const std::size_t first_held = end - given.keys.size();
  Rows out(given.queries.size(), Row(width));
  for (std::size_t row = 0; row < out.size(); ++row) {
    const std::size_t position = stream.position + row;
    const std::size_t start = position / chunk * chunk;
    const std::size_t first = op.first_visible(start, chunk);
    for (std::size_t head = 0; head < width; head += op.head_dim) {
      Row scores;
      for (std::size_t key = first; key < std::min(start + chunk, end); ++key) {
        const float* by_distance =
            distance_keys.floats() + (op.greatest_distance() + key - position) * width;
        scores.push_back(
            op.scale *
            (dot(&given.queries[row][head], &given.keys[key - first_held][head], op.head_dim) +
             dot(&given.distance_queries[row][head], by_distance + head, op.head_dim)));
      }
      std::size_t key = first - first_held;
      for (const float share : softmax(std::move(scores))) {
        for (std::size_t column = head; column < head + op.head_dim; ++column)
          out[row][column] += share * given.values[key][column];
        ++key;
      }
    }
  }
  return out;
}

Rows after_history(const Rows& x, std::size_t position, const History& history,
                   const Stream& stream) {
  const std::size_t columns = x[0].size();
  Rows all;
  for (std::size_t row = position - std::min(position, history.rows); row < position; ++row) {
    const float* kept = stream.row_of(history, row, columns);
    all.emplace_back(kept, kept + columns);
  }
  for (std::size_t row = 0; row < x.size() && !stream.history.empty(); ++row)
    std::ranges::copy(x[row], stream.row_of(history, position + row, columns));
  all.insert(all.end(), x.begin(), x.end());
  return all;
}

Rows resized_positions(const Tensor& table, Grid grid, std::size_t side) {
  Rows out(grid.size(), Row(table.columns));
  for (std::size_t patch = 0; patch < out.size(); ++patch) {
    for (const auto [row, weight] : resized_position(patch, grid, side))
      add_weighted(table.floats() + row * table.columns, weight, out[patch]);
  }
  return out;
}

Rows pool_squares(const ops::PoolSquares& op, const Rows& x, Grid grid) {
  const std::size_t count = op.side * op.side;
  Rows out(x.size() / count, Row(x[0].size() * (op.averages ? 1 : count)));
  for (std::size_t square = 0; square < out.size(); ++square) {
    for (std::size_t member = 0; member < count; ++member) {
      const Row& patch = x[patch_in_square(square, member, grid, op.side)];
      if (!op.averages) {
        std::ranges::copy(patch, &out[square][member * patch.size()]);
      } else {
        add_weighted(patch.data(), 1 / static_cast<float>(count), out[square]);
      }
    }
  }
  return out;
}

Rows pool_sequences(const Rows& x, std::span<const Sequence> sequences, Pooling pooling) {
  Rows out;
  for (const Sequence& sequence : sequences) {
    const bool takes_max = pooling == Pooling::kMax;
    Row& pooled = out.emplace_back(takes_max ? x[sequence.end - 1] : Row(x[0].size()));
    for (const auto [position, weight] : pooled_rows(pooling, sequence.unpooled, sequence.size())) {
      const Row& row = x[sequence.first + position];
      if (takes_max) {
        std::ranges::transform(pooled, row, pooled.begin(), std::ranges::max);
      } else {
        add_weighted(row.data(), weight, pooled);
      }
    }
  }
  return out;
}

}  // namespace sedum::reference
