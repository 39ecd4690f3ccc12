// The backward rules of attention, the recurrences and mixtures of experts. Each follows its
// definition in backends/reference.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/routing.h"
#include "convert/backward_pass.h"

namespace sedum {
namespace {

float sigmoid(float value) { return 1 / (1 + std::exp(-value)); }

// Another layer may have filled it.
ops::KeysAndValues contents_of(const Graph& graph, std::size_t cache) {
  ops::KeysAndValues found{};
  for (const Node& node : graph.nodes) {
    const std::optional<KvCacheUse> use = node.kv_cache_use();
    if (use && use->cache == cache && use->added) found = *use->added;
  }
  return found;
}

// Adds to the gradient of one token's router logits. `gains` has, for each chosen expert, the
// gradient of the logarithm of its weight. Which experts are chosen has no gradient.
void through_routing(const Routing& routing, const float* logits,
                     std::span<const ExpertChoice> chosen, std::span<const float> gains,
                     float* sums) {
  const bool is_softmax = routing.scores == Routing::Scores::kSoftmax;
  const float total = std::accumulate(gains.begin(), gains.end(), 0.0F);
  for (std::size_t index = 0; index < chosen.size(); ++index) {
    const auto [expert, weight] = chosen[index];
    const float gain = gains[index] - (routing.normalises ? total * weight / routing.scale : 0);
    sums[expert] += gain * (is_softmax ? 1 : sigmoid(-logits[expert]));
  }
  if (!is_softmax || routing.normalises) return;
  const auto [best, weight] = chosen[0];
  for (std::size_t expert = 0; expert < routing.experts; ++expert)
    sums[expert] -= total * weight / routing.scale * std::exp(logits[expert] - logits[best]);
}

// One head's queries or keys, each of length one, and room for their gradients.
struct UnitRows {
  UnitRows(const Matrix& packed, std::size_t first_column, std::size_t size, float epsilon)
      : start(first_column), units{packed.rows, size}, gradients{packed.rows, size} {
    for (std::size_t row = 0; row < packed.rows; ++row) {
      const float* values = packed.row(row) + start;
      inverse_lengths.push_back(1 / std::sqrt(dot<float>(values, values, size) + epsilon));
      add_scaled(values, inverse_lengths.back(), size, units.row(row));
    }
  }

  void add_gradients_to(Matrix& packed) {
    const std::size_t size = units.columns;
    for (std::size_t row = 0; row < packed.rows; ++row) {
      float* gradient = gradients.row(row);
      add_scaled(units.row(row), -dot<float>(gradient, units.row(row), size), size, gradient);
      add_scaled(gradient, inverse_lengths[row], size, packed.row(row) + start);
    }
  }

  std::size_t start;
  Matrix units;
  Matrix gradients;
  std::vector<float> inverse_lengths;
};

struct DeltaGate {
  float decay;
  float strength;
  float decay_gradient = 0;
  float strength_gradient = 0;
};

// One value channel's row of a head's state, forwards through the tokens and then back. `column`
// is the channel's in `packed` and its gradient, and `channel` in the result's `gradient`.
struct DeltaChannel {
  const Matrix& packed;
  const Matrix& gradient;
  Matrix& packed_sums;
  UnitRows& queries;
  UnitRows& keys;
  std::span<DeltaGate> gates;

  void run(std::size_t column, std::size_t channel) const {
    const std::size_t size = keys.units.columns;
    Matrix states{gates.size() + 1, size};
    std::vector<float> misses;
    for (std::size_t row = 0; row < gates.size(); ++row) {
      const float* key = keys.units.row(row);
      float* state = states.row(row + 1);
      add_scaled(states.row(row), gates[row].decay, size, state);
      misses.push_back(packed.row(row)[column] - dot<float>(state, key, size));
      add_scaled(key, gates[row].strength * misses.back(), size, state);
    }

    std::vector<float> carried(size);  // The gradient of the state.
    for (std::size_t row = gates.size(); row-- > 0;) {
      DeltaGate& gate = gates[row];
      const float* key = keys.units.row(row);
      const float* before = states.row(row);
      const float output = gradient.row(row)[channel] / std::sqrt(static_cast<float>(size));
      add_scaled(queries.units.row(row), output, size, carried.data());
      add_scaled(states.row(row + 1), output, size, queries.gradients.row(row));

      const float update = dot<float>(carried.data(), key, size);
      const float miss = update * gate.strength;
      gate.strength_gradient += update * misses[row];
      packed_sums.row(row)[column] += miss;
      add_scaled(carried.data(), gate.strength * misses[row], size, keys.gradients.row(row));
      add_scaled(before, -miss * gate.decay, size, keys.gradients.row(row));

      add_scaled(key, -miss, size, carried.data());
      gate.decay_gradient += dot<float>(carried.data(), before, size);
      for (float& value : carried) value *= gate.decay;
    }
  }
};

}  // namespace

void BackwardPass::propagate(const ops::Attention& op, const Matrix& gradient) {
  const KvCacheSpec& cache = model_.kv_caches[op.cache];
  const ops::KeysAndValues contents = contents_of(graph_, op.cache);
  const Matrix queries = tape_.read(op.queries);
  const Matrix keys = tape_.read(contents.keys);
  const Matrix values = tape_.read(contents.values);
  Matrix& query_sums = gradient_of(op.queries);
  Matrix& key_sums = gradient_of(contents.keys);
  Matrix& value_sums = gradient_of(contents.values);
  const std::size_t size = op.head_dim;
  const std::size_t sharing = queries.columns / keys.columns;

  const auto one_query = [&](std::size_t row, std::size_t column, std::size_t key_column) {
    const std::size_t first = cache.first_visible(row);
    const float* query = queries.row(row) + column;
    const float* output = gradient.row(row) + column;
    std::vector<float> scores(row + 1 - first);
    std::vector<float> gains(scores.size());  // The gradients of the attention weights.
    for (std::size_t index = 0; index < scores.size(); ++index) {
      scores[index] = op.scale * dot<float>(query, keys.row(first + index) + key_column, size);
      if (op.soft_cap > 0) scores[index] = op.soft_cap * std::tanh(scores[index] / op.soft_cap);
      gains[index] = dot<float>(output, values.row(first + index) + key_column, size);
    }
    std::vector<float> shares(scores.size());
    const float total = tools_.kernels.exponentials(scores.data(), std::ranges::max(scores), 1,
                                                    scores.size(), shares.data());
    const float mean_gain = dot<float>(shares.data(), gains.data(), shares.size()) / total;
    for (std::size_t index = 0; index < scores.size(); ++index) {
      const float share = shares[index] / total;
      const float capped = op.soft_cap > 0 ? scores[index] / op.soft_cap : 0;
      const float slope = share * (gains[index] - mean_gain) * op.scale * (1 - capped * capped);
      add_scaled(keys.row(first + index) + key_column, slope, size, query_sums.row(row) + column);
      add_scaled(query, slope, size, key_sums.row(first + index) + key_column);
      add_scaled(output, share, size, value_sums.row(first + index) + key_column);
    }
  };
  tools_.pool.for_each(cache.heads, [&](std::size_t head, std::size_t /*worker*/) {
    for (std::size_t member = 0; member < sharing; ++member) {
      for (std::size_t row = 0; row < rows_; ++row)
        one_query(row, (head * sharing + member) * size, head * size);
    }
  });
}

void BackwardPass::propagate(const ops::CausalConv& op, const Matrix& gradient) {
  const Tensor& taps = weights_.tensors[op.weight];
  const std::size_t width = gradient.columns;
  // Calls body(row, the earlier row that it reads, the tap's weights).
  const auto each_tap = [&](const auto& body) {
    for (std::size_t row = 0; row < rows_; ++row) {
      for (std::size_t back = 0; back < std::min(taps.rows, row + 1); ++back)
        body(row, row - back, taps.floats() + (taps.rows - 1 - back) * width);
    }
  };
  const auto add_products = [&](const float* values, const float* factors, float* sums) {
    for (std::size_t column = 0; column < width; ++column)
      sums[column] += values[column] * factors[column];
  };

  Matrix filtered{rows_, width};
  {
    Matrix inputs = tape_.read(op.input);
    if (op.gates) inputs = times(std::move(inputs), tape_.read(op.gates->before));
    for (std::size_t row = 0; row < rows_ && op.bias; ++row)
      std::copy_n(weights_.vector(op.bias), width, filtered.row(row));
    each_tap([&](std::size_t row, std::size_t earlier, const float* tap) {
      add_products(inputs.row(earlier), tap, filtered.row(row));
    });
  }
  if (op.gates) {
    add_to(op.gates->after,
           times(op.activation ? activated(*op.activation, filtered) : filtered, gradient));
  }
  Matrix outputs = op.gates ? times(tape_.read(op.gates->after), gradient) : gradient;
  if (op.activation)
    outputs = times(std::move(outputs), slopes(*op.activation, std::move(filtered)));
  filtered = Matrix{rows_, width};
  each_tap([&](std::size_t row, std::size_t earlier, const float* tap) {
    add_products(outputs.row(row), tap, filtered.row(earlier));
  });
  if (!op.gates) return add_to(op.input, filtered);
  add_to(op.input, times(tape_.read(op.gates->before), filtered));
  add_to(op.gates->before, times(tape_.read(op.input), filtered));
}

void BackwardPass::propagate(const ops::DeltaRule& op, const Matrix& gradient) {
  const DeltaHeads& heads = op.heads;
  const Matrix packed = tape_.read(op.packed);
  const Matrix decays = tape_.read(op.decays);
  const Matrix strengths = tape_.read(op.strengths);
  Matrix& packed_sums = gradient_of(op.packed);
  Matrix& decay_sums = gradient_of(op.decays);
  Matrix& strength_sums = gradient_of(op.strengths);

  const auto one_head = [&](std::size_t head, UnitRows& queries, UnitRows& keys) {
    const float rate = weights_.vector(op.decay_scale)[head];
    const float bias = weights_.vector(op.decay_bias)[head];
    std::vector<DeltaGate> gates;
    for (std::size_t row = 0; row < rows_; ++row) {
      const double softplus = std::log1p(std::exp(double{decays.row(row)[head] + bias}));
      gates.push_back(
          {static_cast<float>(std::exp(rate * softplus)), sigmoid(strengths.row(row)[head])});
    }
    const DeltaChannel channels{packed, gradient, packed_sums, queries, keys, gates};
    for (std::size_t channel = head * heads.value_dim; channel < (head + 1) * heads.value_dim;
         ++channel)
      channels.run(2 * heads.keys_width() + channel, channel);
    for (std::size_t row = 0; row < rows_; ++row) {
      const DeltaGate& gate = gates[row];
      decay_sums.row(row)[head] +=
          gate.decay_gradient * gate.decay * rate * sigmoid(decays.row(row)[head] + bias);
      strength_sums.row(row)[head] += gate.strength_gradient * gate.strength * (1 - gate.strength);
    }
  };
  tools_.pool.for_each(heads.key_heads, [&](std::size_t key_head, std::size_t /*worker*/) {
    const std::size_t start = key_head * heads.key_dim;
    UnitRows queries(packed, start, heads.key_dim, op.epsilon);
    UnitRows keys(packed, heads.keys_width() + start, heads.key_dim, op.epsilon);
    for (std::size_t head = 0; head < heads.value_heads; ++head) {
      if (heads.key_head_of(head) == key_head) one_head(head, queries, keys);
    }
    queries.add_gradients_to(packed_sums);
    keys.add_gradients_to(packed_sums);
  });
}

void BackwardPass::propagate(const ops::Experts& op, const Matrix& gradient) {
  const Matrix inputs = tape_.read(op.input);
  const Matrix logits = tape_.read(op.router_logits);
  const std::size_t each = op.routing.chosen;
  std::vector<ExpertChoice> choices(rows_ * each);
  for (std::size_t row = 0; row < rows_; ++row) {
    choose_experts(op.routing, logits.row(row), weights_.vector(op.score_bias),
                   std::span(choices).subspan(row * each, each));
  }

  std::vector<float> gains(choices.size());
  for (std::size_t expert = 0; expert < op.routing.experts; ++expert) {
    std::vector<std::size_t> places;
    std::vector<std::size_t> rows;
    for (std::size_t place = 0; place < choices.size(); ++place) {
      if (choices[place].expert != expert) continue;
      places.push_back(place);
      rows.push_back(place / each);
    }
    if (rows.empty()) continue;
    const auto own = [&](WeightId id) {
      return weights_.tensors[id].of_stack(expert, op.routing.experts);
    };
    const Matrix own_inputs = gathered_rows(inputs, rows);
    const Matrix gates = apply_weight(own_inputs, own(op.gate), tools_);
    const Matrix ups = apply_weight(own_inputs, own(op.up), tools_);
    const Matrix hidden = times(activated(op.activation, gates), ups);

    Matrix outputs{rows.size(), gradient.columns};
    for (std::size_t index = 0; index < rows.size(); ++index) {
      add_scaled(gradient.row(rows[index]), choices[places[index]].weight, outputs.columns,
                 outputs.row(index));
    }
    Matrix hidden_sums{rows.size(), hidden.columns};
    Matrix input_sums{rows.size(), inputs.columns};
    through_product({op.down, expert, hidden, outputs}, own(op.down), hidden_sums);
    through_product(
        {op.up, expert, own_inputs, times(activated(op.activation, gates), hidden_sums)},
        own(op.up), input_sums);
    through_product(
        {op.gate, expert, own_inputs, times(times(slopes(op.activation, gates), ups), hidden_sums)},
        own(op.gate), input_sums);
    for (std::size_t index = 0; index < rows.size(); ++index) {
      gains[places[index]] = dot<float>(hidden_sums.row(index), hidden.row(index), hidden.columns);
      add_scaled(input_sums.row(index), 1, inputs.columns, gradient_of(op.input).row(rows[index]));
    }
  }
  for (std::size_t row = 0; row < rows_; ++row) {
    through_routing(op.routing, logits.row(row), std::span(choices).subspan(row * each, each),
                    std::span(gains).subspan(row * each, each),
                    gradient_of(op.router_logits).row(row));
  }
}

}  // namespace sedum
