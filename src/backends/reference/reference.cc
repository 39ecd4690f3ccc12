#include "backends/reference/reference.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "backends/costs.h"
#include "quant/decode.h"

namespace sedum {
namespace {

using Row = std::vector<float>;
using Rows = std::vector<Row>;

struct Cache {
  Rows keys;
  Rows values;
};

struct ReferenceState : State {
  std::vector<Cache> caches;

  void truncate(std::size_t length) override {
    for (Cache& cache : caches) {
      cache.keys.resize(std::min(length, cache.keys.size()));
      cache.values.resize(std::min(length, cache.values.size()));
    }
  }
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
  for (const Token token : tokens) out.push_back(row_of(table, token));
  return out;
}

Rows rms_norm(Rows x, const Node& node, const float* weight) {
  for (Row& row : x) {
    for (std::size_t start = 0; start < row.size(); start += node.group) {
      float* group = &row[start];
      const float mean_square = dot(group, group, node.group) / static_cast<float>(node.group);
      const float scale = 1 / std::sqrt(mean_square + node.epsilon);
      for (std::size_t index = 0; index < node.group; ++index)
        group[index] *= scale * weight[index];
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

Rows rope(Rows x, const RopeTable& table, std::size_t position) {
  const std::size_t half = table.size();
  for (Row& row : x) {
    for (std::size_t head = 0; head < row.size(); head += 2 * half) {
      for (std::size_t pair = 0; pair < half; ++pair) {
        const float angle = static_cast<float>(position) * table[pair];
        const float first = row[head + pair];
        const float second = row[head + half + pair];
        row[head + pair] = first * std::cos(angle) - second * std::sin(angle);
        row[head + half + pair] = second * std::cos(angle) + first * std::sin(angle);
      }
    }
    ++position;
  }
  return x;
}

// One token's queries against everything in the cache.
Row attend(const Row& queries, const Cache& cache, const Node& node) {
  const std::size_t head_dim = node.group;
  const std::size_t heads_per_key = queries.size() / cache.keys[0].size();
  Row out(queries.size());
  for (std::size_t head = 0; head < queries.size() / head_dim; ++head) {
    const std::size_t start = head * head_dim;
    const std::size_t key_start = head / heads_per_key * head_dim;
    Row weights;
    for (const Row& key : cache.keys) {
      weights.push_back(dot(&queries[start], &key[key_start], head_dim) * node.scale);
    }
    const float peak = std::ranges::max(weights);
    for (float& weight : weights) weight = std::exp(weight - peak);
    const auto total = static_cast<float>(std::accumulate(weights.begin(), weights.end(), 0.0));
    for (std::size_t position = 0; position < weights.size(); ++position) {
      for (std::size_t index = 0; index < head_dim; ++index) {
        out[start + index] += weights[position] / total * cache.values[position][key_start + index];
      }
    }
  }
  return out;
}

Rows attention(const Rows& queries, const Rows& keys, const Rows& values, Cache& cache,
               const Node& node) {
  Rows out;
  for (std::size_t row = 0; row < queries.size(); ++row) {
    cache.keys.push_back(keys[row]);
    cache.values.push_back(values[row]);
    out.push_back(attend(queries[row], cache, node));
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

Rows silu(Rows x) {
  for (Row& row : x) {
    for (float& value : row) value /= 1 + std::exp(-value);
  }
  return x;
}

class ReferenceBackend : public Backend {
 public:
  ReferenceBackend(const Graph& graph, const Weights& weights) : graph_(graph), weights_(weights) {}

  std::string_view name() const override { return "reference"; }
  std::size_t max_rows() const override { return 32; }

  Costs costs() const override {
    Costs costs = graph_costs(graph_, weights_);
    for (const CacheSpec& cache : graph_.caches) {
      costs.state_bytes += 2 * cache.heads * cache.head_dim * sizeof(float);
    }
    for (const Node& node : graph_.nodes) {
      costs.scratch_bytes += max_rows() * node.columns * sizeof(float);
    }
    return costs;
  }

  std::unique_ptr<State> new_state() const override {
    auto state = std::make_unique<ReferenceState>();
    state->caches.resize(graph_.caches.size());
    return state;
  }

  Status run(const Step& step) override {
    step.state->truncate(step.position);
    std::vector<Rows> values;
    for (const Node& node : graph_.nodes) {
      SEDUM_TRY(may_go_on(step));
      values.push_back(evaluate(node, values, step));
    }
    float* out = step.logits;
    for (const Row& row : values.back()) out = std::ranges::copy(row, out).out;
    return {};
  }

 private:
  Rows evaluate(const Node& node, const std::vector<Rows>& values, const Step& step) const {
    const auto input = [&](std::size_t index) -> const Rows& { return values[node.inputs[index]]; };
    const auto weight = [&]() -> const Tensor& { return weights_.tensors[*node.weight]; };
    std::vector<Cache>& caches = static_cast<ReferenceState*>(step.state)->caches;
    switch (node.op) {
      case Op::kEmbed:
        return embed(weight(), step.tokens);
      case Op::kRmsNorm:
        return rms_norm(input(0), node, weight().floats());
      case Op::kLinear:
        return linear(input(0), weight(), weights_.vector(node.bias));
      case Op::kRope:
        return rope(input(0), graph_.ropes[node.index], step.position);
      case Op::kAttention:
        return attention(input(0), input(1), input(2), caches[node.index], node);
      case Op::kAdd:
        return elementwise(input(0), input(1), std::plus());
      case Op::kMultiply:
        return elementwise(input(0), input(1), std::multiplies());
      case Op::kSilu:
        return silu(input(0));
      case Op::kHead:
        return linear(std::span(input(0)).last(step.logit_rows), weight(), nullptr);
    }
    return {};
  }

  const Graph& graph_;
  const Weights& weights_;
};

}  // namespace

std::unique_ptr<Backend> make_reference_backend(const Graph& graph, const Weights& weights) {
  return std::make_unique<ReferenceBackend>(graph, weights);
}

}  // namespace sedum
