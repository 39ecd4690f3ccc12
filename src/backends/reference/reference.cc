#include "backends/reference/reference.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

#include "backends/costs.h"
#include "backends/positions.h"
#include "backends/recurrent_state.h"
#include "backends/reference/encoder_ops.h"
#include "backends/reference/tower_ops.h"
#include "quant/decode.h"

namespace sedum {
namespace {

using reference::Row;
using reference::Rows;

struct Cache {
  Rows keys;
  Rows values;
  bool is_whole = false;
};

struct ReferenceState : State {
  explicit ReferenceState(const ModelSpec& graph) : caches(graph.caches.size()), recurrences(graph) {}

  std::size_t reach(std::size_t length) const override { return recurrences.reach(length); }
  std::unique_ptr<State> share() const override { return std::make_unique<ReferenceState>(*this); }

  std::size_t truncate(std::size_t length) override {
    length = recurrences.truncate(length);
    for (Cache& cache : caches) {
      if (cache.is_whole) continue;
      cache.keys.resize(std::min(length, cache.keys.size()));
      cache.values.resize(std::min(length, cache.values.size()));
    }
    return length;
  }

  std::vector<Cache> caches;
  RecurrentState recurrences;
};

float dot(const float* left, const float* right, std::size_t size) {
  return static_cast<float>(std::transform_reduce(left, left + size, right, 0.0));
}

Row row_of(const Tensor& weight, std::size_t index) {
  Row row(padded_width(weight.columns));
  restore_row(weight, index, row.data());
  row.resize(weight.columns);
  return row;
}

Rows embed(const Tensor& table, std::span<const Token> tokens) {
  Rows out;
  for (const Token token : tokens)
    out.push_back(is_image_token(token) ? Row(table.columns) : row_of(table, token));
  return out;
}

Rows norm(Rows x, const Node& node, const float* weight) {
  for (Row& row : x) {
    for (std::size_t start = 0; start < row.size(); start += node.group) {
      float* group = &row[start];
      const double mean =
          std::accumulate(group, group + node.group, 0.0) / static_cast<double>(node.group);
      for (std::size_t index = 0; index < node.group && node.centres; ++index)
        group[index] -= static_cast<float>(mean);
      const float mean_square = dot(group, group, node.group) / static_cast<float>(node.group);
      const float scale = 1 / std::sqrt(mean_square + node.epsilon);
      for (std::size_t index = 0; index < node.group; ++index) {
        group[index] *= scale * (weight == nullptr ? 1 : weight[index]);
      }
    }
  }
  return x;
}

Rows linear(std::span<const Row> x, const Tensor& weight, const float* bias) {
  Rows out(x.size(), Row(weight.rows));
  for (std::size_t output = 0; output < weight.rows && !x.empty(); ++output) {
    const Row weights = row_of(weight, output);
    for (std::size_t row = 0; row < x.size(); ++row) {
      out[row][output] = dot(weights.data(), x[row].data(), weight.columns);
      if (bias != nullptr) out[row][output] += bias[output];
    }
  }
  return out;
}

Rows rope(Rows x, std::size_t head_dim, const RopeTable& table, const Step& step) {
  const std::size_t pairs = table.pairs();
  for (std::size_t index = 0; index < x.size(); ++index) {
    Row& row = x[index];
    const std::size_t position = step.position_of(index);
    for (std::size_t head = 0; head < row.size(); head += head_dim) {
      for (std::size_t pair = 0; pair < pairs; ++pair) {
        const float angle =
            static_cast<float>(position) * table.frequencies_for(step.context)[pair];
        const float first = row[head + pair] * table.magnitude;
        const float second = row[head + pairs + pair] * table.magnitude;
        row[head + pair] = first * std::cos(angle) - second * std::sin(angle);
        row[head + pairs + pair] = second * std::cos(angle) + first * std::sin(angle);
      }
    }
  }
  return x;
}

// What a query head adds to its score for a key.
using ScoreBias = std::function<float(std::size_t head, std::size_t key)>;

// One token's queries against the keys and values that it sees.
Row attend(const Row& queries, std::span<const Row> keys, std::span<const Row> values,
           const Node& node, const ScoreBias& bias = {}) {
  const std::size_t head_dim = node.group;
  const std::size_t heads_per_key = queries.size() / keys[0].size();
  Row out(queries.size());
  for (std::size_t head = 0; head < queries.size() / head_dim; ++head) {
    const std::size_t start = head * head_dim;
    const std::size_t key_start = head / heads_per_key * head_dim;
    Row weights;
    for (const Row& key : keys) {
      weights.push_back(dot(&queries[start], &key[key_start], head_dim) * node.scale +
                        (bias ? bias(head, weights.size()) : 0));
    }
    const float peak = std::ranges::max(weights);
    for (float& weight : weights) weight = std::exp(weight - peak);
    const auto total = static_cast<float>(std::accumulate(weights.begin(), weights.end(), 0.0));
    for (std::size_t position = 0; position < weights.size(); ++position) {
      for (std::size_t index = 0; index < head_dim; ++index) {
        out[start + index] += weights[position] / total * values[position][key_start + index];
      }
    }
  }
  return out;
}

Rows attention(const Rows& queries, const Cache& cache, const ModelSpec& graph, const Node& node,
               const Step& step) {
  const CacheSpec& spec = graph.caches[node.index];
  const bool sees_tile = graph.sight && graph.sight->is_bidirectional;
  Rows out;
  for (std::size_t row = 0; row < queries.size(); ++row) {
    const std::size_t first = spec.first_seen(step.position + row);
    const std::size_t end = step.position + (sees_tile ? step.end_of_tile(row) : row + 1);
    const std::size_t count = spec.is_whole ? cache.keys.size() : end - first;
    out.push_back(attend(queries[row], std::span(cache.keys).subspan(first, count),
                         std::span(cache.values).subspan(first, count), node));
  }
  return out;
}

Rows passing_attention(const Rows& queries, std::span<const Row> keys, std::span<const Row> values,
                       const CacheSpec& spec, const Node& node, const float* table,
                       std::span<const TextRows> texts) {
  const TextRows tile{0, queries.size()};
  Rows out;
  for (const TextRows& text : texts.empty() ? std::span(&tile, 1) : texts) {
    for (std::size_t query = 0; query < text.size(); ++query) {
      const auto by_distance = [&](std::size_t head, std::size_t key) {
        return table == nullptr ? 0 : table[distance_bucket(query, key) * spec.heads + head];
      };
      const std::size_t count = spec.is_whole ? text.size() : query + 1;
      out.push_back(attend(queries[text.first + query], keys.subspan(text.first, count),
                           values.subspan(text.first, count), node, by_distance));
    }
  }
  return out;
}

Rows relative_attention(const Rows& queries, const Cache& cache, const Node& node,
                        const Rows& distance_queries, std::span<const Row> distance_keys) {
  const std::size_t rows = queries.size();
  Rows out;
  for (std::size_t row = 0; row < rows; ++row) {
    const auto by_distance = [&](std::size_t head, std::size_t key) {
      const std::size_t start = head * node.group;
      return node.scale * dot(&distance_queries[row][start],
                              &distance_keys[rows - 1 - row + key][start], node.group);
    };
    out.push_back(attend(queries[row], cache.keys, cache.values, node, by_distance));
  }
  return out;
}

// `history` holds the last inputs, the oldest first.
Rows convolve(Rows x, const Tensor& taps, const float* bias, std::span<float> history) {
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

float activated(Activation activation, float x) {
  switch (activation) {
    case Activation::kSilu:
      return x / (1 + std::exp(-x));
    case Activation::kGelu:
      return x / 2 *
             (1 +
              std::tanh(std::sqrt(2 / std::numbers::pi_v<float>) * (x + 0.044715F * x * x * x)));
    case Activation::kSigmoid:
      return 1 / (1 + std::exp(-x));
    case Activation::kTanh:
      return std::tanh(x);
    case Activation::kExactGelu:
      return x / 2 * std::erfc(-x / std::numbers::sqrt2_v<float>);
    case Activation::kRelu:
      return std::max(x, 0.0F);
  }
  return x;
}

Row unit_vector(const float* values, std::size_t size, float epsilon) {
  Row unit(values, values + size);
  const float length = std::sqrt(dot(values, values, size) + epsilon);
  for (float& value : unit) value /= length;
  return unit;
}

// One token. `state` has a row of key channels for each value channel.
Row delta_rule(const Row& packed, const Row& decays, const Row& strengths, const Node& node,
               const Weights& weights, float* state) {
  const DeltaHeads& heads = node.delta;
  const std::size_t size = heads.key_dim;
  Row out(heads.values_width());
  for (std::size_t head = 0; head < heads.value_heads; ++head) {
    const std::size_t start = heads.key_head_of(head) * size;
    const Row query = unit_vector(&packed[start], size, node.epsilon);
    const Row key = unit_vector(&packed[heads.keys_width() + start], size, node.epsilon);
    const double softplus =
        std::log1p(std::exp(double{decays[head] + weights.vector(node.bias)[head]}));
    const auto decay = static_cast<float>(std::exp(weights.vector(node.weight)[head] * softplus));
    const float strength = activated(Activation::kSigmoid, strengths[head]);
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

template <typename Combine>
Rows elementwise(Rows left, const Rows& right, Combine combine) {
  for (std::size_t row = 0; row < left.size(); ++row) {
    std::ranges::transform(left[row], right[row], left[row].begin(), combine);
  }
  return left;
}

Rows activate(Rows x, Activation activation) {
  for (Row& row : x) {
    for (float& value : row) value = activated(activation, value);
  }
  return x;
}

Rows scaled(Rows x, float scale) {
  for (Row& row : x) {
    for (float& value : row) value *= scale;
  }
  return x;
}

Rows sliced(Rows x, std::size_t first, std::size_t count) {
  for (Row& row : x) row = Row(&row[first], &row[first] + count);
  return x;
}

Rows soft_capped(Rows x, float cap) {
  if (cap == 0) return x;
  return scaled(activate(scaled(std::move(x), 1 / cap), Activation::kTanh), cap);
}

class ReferenceBackend : public Backend {
 public:
  ReferenceBackend(const ModelSpec& graph, const Weights& weights) : graph_(graph), weights_(weights) {}

  std::string_view name() const override { return "reference"; }
  std::size_t max_rows() const override { return std::max<std::size_t>(32, graph_.least_step()); }

  Costs costs() const override {
    Costs costs = graph_costs(graph_, weights_);
    for (const CacheSpec& cache : graph_.caches) {
      if (cache.is_passing) continue;
      costs.state_bytes += 2 * cache.heads * cache.head_dim * sizeof(float);
    }
    for (const Node& node : graph_.nodes) {
      costs.scratch_bytes += max_rows() * node.columns * sizeof(float);
    }
    return costs;
  }

  std::unique_ptr<State> new_state() const override {
    return std::make_unique<ReferenceState>(graph_);
  }

  Status run(const Step& step) override {
    SEDUM_TRY(start_step(step));
    RecurrentState& recurrences = static_cast<ReferenceState*>(step.state)->recurrences;
    SEDUM_TRY(recurrences.begin_step());
    std::vector<Rows> values(graph_.nodes.size());
    const NodeId end = step.encodes() ? graph_.encoder_nodes : values.size();
    for (NodeId id = step.encodes() ? 0 : graph_.encoder_nodes; id < end; ++id) {
      SEDUM_TRY(may_go_on(step));
      values[id] = evaluate(graph_.nodes[id], values, step);
    }
    recurrences.end_step(step.position + step.tokens.size());
    if (float* hidden = step.hidden) {
      for (const NodeId tap : graph_.taps())
        hidden = std::ranges::copy(values[tap].back(), hidden).out;
    }
    float* out = step.features == nullptr ? step.logits : step.features;
    for (const Row& row : values[end - 1]) out = std::ranges::copy(row, out).out;
    return {};
  }

 private:
  Rows evaluate(const Node& node, const std::vector<Rows>& values, const Step& step) const {
    const auto input = [&](std::size_t index) -> const Rows& { return values[node.inputs[index]]; };
    const auto weight = [&]() -> const Tensor& { return weights_.tensors[*node.weight]; };
    auto& state = *static_cast<ReferenceState*>(step.state);
    const auto carried = [&] {
      const std::span floats(state.recurrences.after(node.index), graph_.recurrences[node.index]);
      std::copy_n(state.recurrences.before(node.index), floats.size(), floats.begin());
      return floats;
    };
    const float* bias = weights_.vector(node.bias);
    const std::size_t frames = step.frames.size() / graph_.nodes[0].columns;
    const std::size_t rows =
        frames == 0 ? step.tokens.size() : graph_.rows_for_frames(step.frames.size());
    switch (node.op) {
      case Op::kPosition: {
        std::vector<Token> positions(rows * node.pace);
        for (std::size_t row = 0; row < positions.size(); ++row)
          positions[row] = static_cast<Token>(node.index + step.position_of(row));
        return embed(weight(), positions);
      }
      case Op::kResizedPosition:
        return reference::resized_positions(weight(), step.grid, node.group);
      case Op::kMergePatches:
      case Op::kAveragePatches:
        return reference::pool_patches(input(0), node, step.grid);
      case Op::kPoolTexts:
        return reference::pool_texts(input(0), step.texts, graph_.embedding->pooling);
      case Op::kOverlay:
        return reference::overlay(input(0), step);
      case Op::kFeatures:
        return input(0);
      case Op::kFrames:
        return reference::frames(step.frames, node.columns, rows * node.pace);
      case Op::kOffsets:
        return reference::offsets(graph_.ropes[node.index], rows);
      case Op::kUnfold:
        return reference::unfold(input(0), node.group, node.index);
      case Op::kFilter:
        return reference::filter(input(0), weight(), bias);
      case Op::kSubsample:
        return reference::subsample(Rows(input(0).data(), input(0).data() + frames), node,
                                    weights_);
      case Op::kAffine:
        return reference::affine(input(0), weights_.vector(node.weight), bias);
      case Op::kRemember:
        state.caches[node.index] = {input(0), input(1), true};
        return {};
      case Op::kEmbed:
        return embed(weight(), step.tokens);
      case Op::kNorm:
        return reference::affine(norm(input(0), node, weights_.vector(node.weight)), nullptr, bias);
      case Op::kLinear:
        return linear(input(0), weight(), bias);
      case Op::kRope:
        return rope(input(0), node.group, graph_.ropes[node.index], step);
      case Op::kAttention: {
        if (const CacheSpec& spec = graph_.caches[node.index]; spec.is_passing) {
          return passing_attention(input(0), input(1), input(2), spec, node,
                                   weights_.vector(node.weight), step.texts);
        }
        Cache& cache = state.caches[node.index];
        if (node.writes_state()) {
          if (frames > 0) cache = {.is_whole = true};
          std::ranges::copy(input(1), std::back_inserter(cache.keys));
          std::ranges::copy(input(2), std::back_inserter(cache.values));
        }
        if (node.is_relative())
          return relative_attention(input(0), cache, node, input(3), input(4));
        return attention(input(0), cache, graph_, node, step);
      }
      case Op::kConvolve: {
        const bool gated = node.inputs.size() > 1;
        Rows x = gated ? elementwise(input(0), input(1), std::multiplies()) : input(0);
        x = convolve(std::move(x), weight(), bias, carried());
        if (node.activation) x = activate(std::move(x), *node.activation);
        return gated ? elementwise(std::move(x), input(2), std::multiplies()) : x;
      }
      case Op::kDeltaRule: {
        float* memory = carried().data();
        Rows out;
        for (std::size_t row = 0; row < step.tokens.size(); ++row) {
          out.push_back(
              delta_rule(input(0)[row], input(1)[row], input(2)[row], node, weights_, memory));
        }
        return out;
      }
      case Op::kAdd:
        return elementwise(input(0), input(1), std::plus());
      case Op::kMultiply:
        return elementwise(input(0), input(1), std::multiplies());
      case Op::kScale:
        return scaled(input(0), node.weight ? *weight().floats() : node.scale);
      case Op::kSlice:
        return sliced(input(0), node.index, node.columns);
      case Op::kActivate:
        return activate(input(0), *node.activation);
      case Op::kHead:
        return soft_capped(linear(std::span(input(0)).last(step.logit_rows), weight(), bias),
                           node.scale);
    }
    return {};
  }

  const ModelSpec& graph_;
  const Weights& weights_;
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend(const ModelSpec& graph, const Weights& weights) {
  return std::make_unique<ReferenceBackend>(graph, weights);
}

}  // namespace sedum
