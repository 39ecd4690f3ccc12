// How a model runs, with nothing done for speed. Read it from the top.
//
// A value is a list of rows, one for each token of the step. A step computes every node of the
// graph in order, each from the values of earlier ones. For a Llama that is: look the tokens up;
// then, in each layer, norm, linear layers, RoPE, attention and a gated MLP, with their residual
// sums; and last a norm and the output head. Only attention looks beyond its own row. It reads the
// keys and values of all earlier tokens, which is why they are kept from step to step, in the KV
// cache.
#include "backends/reference/reference.h"

#include <cmath>
#include <numbers>

#include "backends/positions.h"
#include "backends/recurrent_state.h"
#include "backends/reference/ops.h"
#include "backends/routing.h"
#include "backends/sound_tower.h"
#include "kernels/select.h"
#include "quant/decode.h"

namespace sedum::reference {
namespace {

// ---- What is kept between steps ----

// One layer's, with a row for each position so far.
struct KvCache {
  Rows keys;
  Rows values;
};

struct ReferenceState : State {
  explicit ReferenceState(const ModelGraphs& model)
      : specs(model.kv_caches), kv_caches(specs.size()), recurrences(model) {}

  std::size_t reach(std::size_t length) const override { return recurrences.reach(length); }
  std::unique_ptr<State> share() const override { return std::make_unique<ReferenceState>(*this); }

  // Going back to an earlier token is just forgetting the later keys and values.
  std::size_t truncate(std::size_t length) override {
    length = recurrences.truncate(length);
    for (std::size_t index = 0; index < specs.size(); ++index) {
      if (specs[index].is_bidirectional) continue;
      KvCache& cache = kv_caches[index];
      cache.keys.resize(std::min(length, cache.keys.size()));
      cache.values.resize(cache.keys.size());
    }
    return length;
  }

  std::span<const KvCacheSpec> specs;
  std::vector<KvCache> kv_caches;
  RecurrentState recurrences;
};

// ---- Arithmetic ----

// In plain floats, however it is stored.
Row row_of(const Tensor& weight, std::size_t index) {
  Row row(padded_width(weight.columns));
  restore_row(weight, index, row.data());
  row.resize(weight.columns);
  return row;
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

// Replaces each number by change(number, its column).
Rows mapped(Rows x, const std::function<float(float value, std::size_t column)>& change) {
  for (Row& row : x) {
    for (std::size_t column = 0; column < row.size(); ++column)
      row[column] = change(row[column], column);
  }
  return x;
}

Rows activate(Rows x, Activation activation) {
  return mapped(std::move(x), [&](float value, auto) { return activated(activation, value); });
}

Rows scaled(Rows x, float factor) {
  return mapped(std::move(x), [&](float value, auto) { return value * factor; });
}

Rows biased(Rows x, const float* bias) {
  if (bias == nullptr) return x;
  return mapped(std::move(x), [&](float value, auto column) { return value + bias[column]; });
}

template <typename Combine>
Rows elementwise(Rows left, const Rows& right, Combine combine) {
  for (std::size_t row = 0; row < left.size(); ++row) {
    std::ranges::transform(left[row], right[row], left[row].begin(), combine);
  }
  return left;
}

// Each output is the dot product of the row with one row of the weight. Nearly all of a model's
// bytes and arithmetic are here.
Rows matmul(std::span<const Row> x, const Tensor& weight) {
  Rows out(x.size(), Row(weight.rows));
  for (std::size_t output = 0; output < weight.rows && !x.empty(); ++output) {
    const Row weights = row_of(weight, output);
    for (std::size_t row = 0; row < x.size(); ++row)
      out[row][output] = dot(weights.data(), x[row].data(), weight.columns);
  }
  return out;
}

// ---- One step ----

class ForwardPass {
 public:
  ForwardPass(const ModelGraphs& model, const Weights& weights, const Step& step)
      : model_(model),
        weights_(weights),
        step_(step),
        state_(static_cast<ReferenceState&>(*step.state)) {}

  Status run() {
    const Graph& graph = *step_.graph;
    SEDUM_TRY(start_step(step_));
    SEDUM_TRY(state_.recurrences.begin_step());
    for (const Node& node : graph.nodes) {
      SEDUM_TRY(may_go_on(step_.control));
      node_ = &node;
      values_.push_back(std::visit([&](const auto& op) { return compute(op); }, node.op));
    }
    state_.recurrences.end_step(input_.position + input_.tokens.size());

    float* out = step_.output.values;
    for (const Row& row : values_.back()) out = std::ranges::copy(row, out).out;
    out = step_.output.hidden.values;
    for (const std::size_t layer : step_.output.hidden.layers) {
      const std::span<const Row> rows = values_[graph.hidden_states[layer]];
      for (const Row& row : rows.last(step_.output.hidden.rows))
        out = std::ranges::copy(row, out).out;
    }
    return {};
  }

 private:
  // A token becomes its row of a table.
  Rows compute(const ops::TokenEmbedding& op) const {
    Rows out(input_.tokens.size(), Row(node_->columns));
    for (std::size_t row = 0; row < out.size(); ++row) {
      if (const auto index = input_.row_in(op, row)) out[row] = row_of(tensor(op.table), *index);
    }
    return out;
  }

  // Each row, or each head of it, is scaled to a mean square of one, and then by learned factors.
  Rows compute(const ops::Norm& op) const {
    const float* factors = weights_.vector(op.weight);
    Rows x = values_[op.input];
    for (Row& row : x) {
      for (std::size_t start = 0; start < row.size(); start += op.group) {
        const std::span group(&row[start], op.group);
        const double mean =
            std::accumulate(group.begin(), group.end(), 0.0) / static_cast<double>(op.group);
        if (op.subtracts_mean) {
          for (float& value : group) value -= static_cast<float>(mean);
        }
        const float mean_square =
            dot(group.data(), group.data(), op.group) / static_cast<float>(op.group);
        const float scale = 1 / std::sqrt(mean_square + op.epsilon);
        for (std::size_t index = 0; index < op.group; ++index)
          group[index] *= scale * (factors == nullptr ? 1 : factors[index]);
      }
    }
    return biased(std::move(x), weights_.vector(op.bias));
  }

  // A LoRA adapter adds a detour through two thin matrices.
  Rows linear(const ops::Linear& op, std::span<const Row> x) const {
    Rows out = matmul(x, tensor(op.weight));
    if (const LowRankUpdate* update = input_.update_of(op.weight))
      out = elementwise(std::move(out), matmul(matmul(x, update->down), update->up), std::plus());
    return biased(std::move(out), weights_.vector(op.bias));
  }

  Rows compute(const ops::Linear& op) const { return linear(op, values_[op.input]); }

  // RoPE rotates pairs of a head's channels by angles that grow with the position. The product of a
  // query and a key then depends on how far apart they are, and not on where they are.
  Rows compute(const ops::Rope& op) const {
    const RopeTable& table = model_.rope_tables[op.table];
    const std::size_t apart = table.pairs() / table.sections;
    Rows x = values_[op.input];
    for (std::size_t index = 0; index < x.size(); ++index) {
      Row& row = x[index];
      const Coordinates place = input_.coordinates_of(index);
      for (std::size_t head = 0; head < row.size(); head += op.head_dim) {
        for (std::size_t pair = 0; pair < table.pairs(); ++pair) {
          const std::size_t channel = head + pair / apart * 2 * apart + pair % apart;
          const float angle =
              table.position_for(pair, place) * table.frequencies_for(input_.context)[pair];
          const float first = row[channel] * table.magnitude_at(place);
          const float second = row[channel + apart] * table.magnitude_at(place);
          row[channel] = first * std::cos(angle) - second * std::sin(angle);
          row[channel + apart] = second * std::cos(angle) + first * std::sin(angle);
        }
      }
    }
    return x;
  }

  // The step's keys and values join the KV cache. Then each query head scores the keys that it can
  // see, and its result is the mean of their values, weighted by the softmax of those scores.
  // Several query heads may share one key head.
  Rows compute(const ops::Attention& op) {
    if (op.added) append(*op.added, op.cache);
    const KvCache& cache = state_.kv_caches[op.cache];
    const KvCacheSpec& spec = model_.kv_caches[op.cache];
    const Rows& queries = values_[op.queries];
    const std::size_t query_heads = node_->columns / spec.head_dim;
    Rows out(queries.size(), Row(node_->columns));
    for (std::size_t row = 0; row < queries.size(); ++row) {
      const auto [first, end] = visible_keys(spec, cache, row);
      for (std::size_t head = 0; head < query_heads; ++head) {
        const std::size_t start = head * spec.head_dim;
        const std::size_t key_start = head / (query_heads / spec.heads) * spec.head_dim;
        Row scores;
        for (std::size_t key = first; key < end; ++key) {
          float score =
              dot(&queries[row][start], &cache.keys[key][key_start], spec.head_dim) * op.scale;
          if (op.soft_cap > 0) score = op.soft_cap * std::tanh(score / op.soft_cap);
          scores.push_back(score + position_bias(op, head, row, key));
        }
        const Row shares = softmax(std::move(scores));
        for (std::size_t key = first; key < end; ++key) {
          for (std::size_t index = 0; index < spec.head_dim; ++index)
            out[row][start + index] += shares[key - first] * cache.values[key][key_start + index];
        }
      }
    }
    return out;
  }

  // A decoder's cache grows from step to step, and an encoder's is filled anew.
  void append(const ops::KeysAndValues& added, std::size_t index) {
    KvCache& cache = state_.kv_caches[index];
    if (step_.encodes()) cache = {};
    std::ranges::copy(values_[added.keys], std::back_inserter(cache.keys));
    std::ranges::copy(values_[added.values], std::back_inserter(cache.values));
  }

  // This is the attention mask.
  std::pair<std::size_t, std::size_t> visible_keys(const KvCacheSpec& spec, const KvCache& cache,
                                                   std::size_t row) const {
    for (const Sequence& own : input_.sequences) {
      if (row >= own.end) continue;
      return {own.first + spec.first_visible(row - own.first),
              own.first + spec.end_visible(row - own.first, own.size())};
    }
    if (spec.is_bidirectional) return {0, cache.keys.size()};
    return {spec.first_visible(input_.position + row), input_.position + step_.end_of_visible(row)};
  }

  // Encoders without RoPE tell distances by adding to the score.
  float position_bias(const ops::Attention& op, std::size_t head, std::size_t row,
                      std::size_t key) const {
    const KvCacheSpec& spec = model_.kv_caches[op.cache];
    if (op.distance_bias)
      return weights_.vector(op.distance_bias)[distance_bucket(row, key) * spec.heads + head];
    if (!op.relative) return 0;
    const Rows& queries = values_[op.relative->queries];
    const Row& distance = values_[op.relative->keys][queries.size() - 1 - row + key];
    const std::size_t start = head * spec.head_dim;
    return op.scale * dot(&queries[row][start], &distance[start], spec.head_dim);
  }

  // An MLP is two linear layers with these between them, and a residual connection is a sum.
  Rows compute(const ops::Activate& op) const { return activate(values_[op.input], op.activation); }

  Rows compute(const ops::Multiply& op) const {
    return elementwise(values_[op.left], values_[op.right], std::multiplies());
  }

  Rows compute(const ops::Add& op) const {
    return elementwise(values_[op.left], values_[op.right], std::plus());
  }

  // The head scores every token of the vocabulary. A prompt needs that after its last token only.
  Rows compute(const ops::Logits& op) const {
    Rows logits = linear(op.linear, std::span(values_[op.linear.input]).last(step_.output.rows));
    if (op.soft_cap == 0) return logits;
    return scaled(activate(scaled(std::move(logits), 1 / op.soft_cap), Activation::kTanh),
                  op.soft_cap);
  }

  // ---- That was a whole Llama. Other decoders also use these. ----

  // In place of one wide MLP there are many narrow ones, and each token uses just a few.
  Rows compute(const ops::Experts& op) const {
    const Rows& x = values_[op.input];
    Rows out(x.size(), Row(node_->columns));
    std::vector<ExpertChoice> chosen(op.routing.chosen);
    for (std::size_t row = 0; row < x.size(); ++row) {
      choose_experts(op.routing, values_[op.router_logits][row].data(),
                     weights_.vector(op.score_bias), chosen);
      for (const ExpertChoice& choice : chosen) {
        const auto through = [&](WeightId stack, const Rows& input) {
          return matmul(input, tensor(stack).of_stack(choice.expert, op.routing.experts));
        };
        const Rows hidden = elementwise(activate(through(op.gate, {x[row]}), op.activation),
                                        through(op.up, {x[row]}), std::multiplies());
        add_weighted(through(op.down, hidden)[0].data(), choice.weight, out[row]);
      }
    }
    return out;
  }

  Rows compute(const ops::RepeatColumns& op) const {
    Rows out;
    for (const Row& row : values_[op.input]) {
      Row& wide = out.emplace_back();
      for (const float value : row) wide.insert(wide.end(), node_->columns / row.size(), value);
    }
    return out;
  }

  Rows compute(const ops::Scale& op) const {
    return scaled(values_[op.input], op.weight ? *weights_.vector(op.weight) : op.factor);
  }

  Rows compute(const ops::Affine& op) const {
    const float* factors = weights_.vector(op.weight);
    const auto times_factor = [&](float value, std::size_t column) {
      return factors == nullptr ? value : value * factors[column];
    };
    return biased(mapped(values_[op.input], times_factor), weights_.vector(op.bias));
  }

  Rows compute(const ops::Slice& op) const {
    Rows x = values_[op.input];
    for (Row& row : x) row = Row(&row[op.first_column], &row[op.first_column] + node_->columns);
    return x;
  }

  Rows compute(const ops::PositionEmbedding& op) const {
    Rows out;
    for (std::size_t row = 0; row < step_.rows_of(*node_); ++row)
      out.push_back(row_of(tensor(op.table), op.first_row + input_.position_of(row)));
    return out;
  }

  Rows compute(const ops::InjectRows& op) const {
    Rows x = values_[op.input];
    for (std::size_t row = 0; row < x.size(); ++row) {
      if (input_.is_placeholder(row))
        std::copy_n(input_.injected_rows[row], node_->columns, x[row].begin());
    }
    return x;
  }

  // In place of a KV cache, these two carry a state of fixed size from token to token.
  std::span<float> carried(std::size_t state) const {
    const std::span floats(state_.recurrences.after(state), model_.recurrent_states[state]);
    std::copy_n(state_.recurrences.before(state), floats.size(), floats.begin());
    return floats;
  }

  Rows compute(const ops::CausalConv& op) const {
    Rows x = values_[op.input];
    if (op.gates) x = elementwise(std::move(x), values_[op.gates->before], std::multiplies());
    x = causal_conv(std::move(x), tensor(op.weight), weights_.vector(op.bias), carried(op.state));
    if (op.activation) x = activate(std::move(x), *op.activation);
    return op.gates ? elementwise(std::move(x), values_[op.gates->after], std::multiplies()) : x;
  }

  Rows compute(const ops::DeltaRule& op) const {
    float* memory = carried(op.state).data();
    Rows out;
    for (std::size_t row = 0; row < input_.tokens.size(); ++row) {
      out.push_back(delta_rule(op, weights_, values_[op.packed][row], values_[op.decays][row],
                               values_[op.strengths][row], memory));
    }
    return out;
  }

  // ---- And encoders use these. ----

  Rows compute(const ops::FloatInput& /*op*/) const {
    Rows out(step_.rows_of(*node_), Row(node_->columns));
    for (std::size_t index = 0; index < input_.values.size(); ++index)
      out[index / node_->columns][index % node_->columns] = input_.values[index];
    return out;
  }

  Rows compute(const ops::RelativePositions& op) const {
    return relative_positions(model_.rope_tables[op.rope_table], step_.rows());
  }

  Rows compute(const ops::ResizedPositionEmbedding& op) const {
    return resized_positions(tensor(op.table), input_.grid, op.side);
  }

  Rows compute(const ops::GridPositionEmbedding& op) const {
    return by_rows([&](std::size_t cell, Row& out) {
      for (const auto [source, weight] : grid_position(op, cell, input_.grid))
        add_weighted(row_of(tensor(op.table), source).data(), weight, out);
    });
  }

  Rows compute(const ops::Clamp& op) const {
    const float least = *weights_.vector(op.least);
    const float greatest = *weights_.vector(op.greatest);
    return mapped(values_[op.input],
                  [&](float value, auto) { return std::min(std::max(value, least), greatest); });
  }

  Rows compute(const ops::DistanceSinusoids& op) const {
    return by_rows([&](std::size_t row, Row& out) { write_sinusoids(op, row, out); });
  }

  Rows compute(const ops::DenseSubsample& op) const {
    const std::size_t bins = step_.graph->input.columns;
    const FloatRows frames{input_.values.data(), input_.values.size() / bins, bins, bins};
    const Kernels& plainest = *available_kernels().front();
    return by_rows([&](std::size_t row, Row& out) {
      subsample_row(op, weights_, plainest, frames, row, out.data());
    });
  }

  Rows compute(const ops::LocalAttention& op) const {
    const auto read = [&](NodeId value, std::size_t row) { return values_[value][row].data(); };
    return by_rows(
        [&](std::size_t row, Row& out) { attend_locally(op, weights_, read, row, out); });
  }

  Rows compute(const ops::Unfold& op) const { return unfold(op, values_[op.input]); }

  // In a stream, these three also read the last rows of earlier steps.
  Rows with_history(NodeId input, const std::optional<History>& history) const {
    if (!history) return values_[input];
    const std::size_t position = input_.stream.position * step_.graph->nodes[input].row_multiplier;
    return after_history(values_[input], position, *history, input_.stream);
  }

  Rows last_rows(const Rows& x) const {
    return {x.end() - static_cast<std::ptrdiff_t>(step_.rows_of(*node_)), x.end()};
  }

  Rows compute(const ops::DepthwiseConv& op) const {
    const Rows x = with_history(op.input, op.history);
    return biased(last_rows(depthwise_conv(x, tensor(op.weight), op.rows_behind())),
                  weights_.vector(op.bias));
  }

  Rows compute(const ops::Subsample& op) const {
    Rows x = with_history(op.input, op.history);
    // Its own padding is not the input's.
    x.resize(x.size() - values_[op.input].size() + input_.values.size() / x[0].size());
    if (op.history) x.erase(x.begin(), x.begin() + (1 << op.stages()) - 1);
    return last_rows(subsample(op, weights_, std::move(x)));
  }

  Rows compute(const ops::ChunkAttention& op) const {
    return chunk_attention(
        op, tensor(op.distance_keys),
        {values_[op.queries], values_[op.distance_queries], with_history(op.added.keys, op.keys),
         with_history(op.added.values, op.values)},
        input_.stream);
  }

  Rows compute(const ops::Concatenate& op) const {
    return by_rows([&](std::size_t row, Row& out) {
      auto next = out.begin();
      for (const NodeId part : op.parts) next = std::ranges::copy(values_[part][row], next).out;
    });
  }

  Rows compute(const ops::PoolSquares& op) const {
    return pool_squares(op, values_[op.input], input_.grid);
  }

  Rows compute(const ops::PoolSequences& op) const {
    return pool_sequences(values_[op.input], input_.sequences, op.pooling);
  }

  Rows compute(const ops::WriteKvCache& op) {
    append(op.added, op.cache);
    return {};
  }

  Rows compute(const ops::Output& op) const { return values_[op.input]; }

  // Each row starts as zeros.
  Rows by_rows(const std::function<void(std::size_t row, Row& out)>& fill) const {
    Rows out(step_.rows_of(*node_), Row(node_->columns));
    for (std::size_t row = 0; row < out.size(); ++row) fill(row, out[row]);
    return out;
  }

  const Tensor& tensor(WeightId id) const { return weights_.tensors[id]; }

  const ModelGraphs& model_;
  const Weights& weights_;
  const Step& step_;
  const StepInput& input_ = step_.input;
  ReferenceState& state_;
  const Node* node_ = nullptr;  // The one that is being computed.
  std::vector<Rows> values_;    // Of those before it.
};

class ReferenceBackend : public Backend {
 public:
  ReferenceBackend(const ModelGraphs& model, const Weights& weights)
      : model_(model), weights_(weights) {}

  std::string_view name() const override { return "reference"; }
  std::size_t max_rows() const override { return std::max<std::size_t>(32, model_.least_step()); }
  std::unique_ptr<State> new_state() const override {
    return std::make_unique<ReferenceState>(model_);
  }
  Status run(const Step& step) override { return ForwardPass(model_, weights_, step).run(); }

  void read_keys(State& state, std::size_t cache, std::size_t head,
                 std::span<float> out) const override {
    const std::size_t size = model_.kv_caches[cache].head_dim;
    const Rows& keys = static_cast<ReferenceState&>(state).kv_caches[cache].keys;
    for (std::size_t row = 0; row < out.size() / size; ++row)
      std::copy_n(&keys[row][head * size], size, &out[row * size]);
  }

  Costs costs() const override {
    Costs costs = graph_costs(model_, weights_);
    for (const KvCacheSpec& cache : model_.kv_caches) {
      if (!cache.is_transient)
        costs.state_bytes += 2 * cache.heads * cache.head_dim * sizeof(float);
    }
    for (const Graph& graph : model_.graphs) {
      for (const Node& node : graph.nodes)
        costs.scratch_bytes += max_rows() * node.columns * sizeof(float);
    }
    return costs;
  }

 private:
  const ModelGraphs& model_;
  const Weights& weights_;
};

}  // namespace
}  // namespace sedum::reference

namespace sedum {

std::unique_ptr<Backend> make_reference_backend(const ModelGraphs& model, const Weights& weights) {
  return std::make_unique<reference::ReferenceBackend>(model, weights);
}

}  // namespace sedum
