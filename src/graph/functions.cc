#include "graph/functions.h"

#include "quant/layout.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxCausalTaps = 16;

template <typename Combination>
Value elementwise(Value left, Value right) {
  left.builder->require(left.columns == right.columns,
                        formatted("widths {} and {} differ", left.columns, right.columns));
  return left.builder->add(Combination{left.node, right.node}, left.columns);
}

ops::Linear matmul(Value x, const Scope& weights, const Linear& shape) {
  const auto part_of = [&](const char* tensor, std::size_t rows, std::size_t columns) {
    const std::string origin = (weights / tensor).path;
    const bool is_whole = shape.part.size == shape.part.period;
    return WeightSpec{.name = is_whole ? origin : formatted("{}[{}]", origin, shape.part.offset),
                      .rows = rows,
                      .columns = columns,
                      .origin = {origin, shape.part}};
  };
  WeightSpec matrix = part_of("weight", shape.outputs, x.columns);
  matrix.multiplied = true;
  ops::Linear layer{.input = x.node, .weight = x.builder->weight(std::move(matrix))};
  if (shape.bias) layer.bias = x.builder->weight(part_of("bias", 1, shape.outputs));
  return layer;
}

ops::CausalConv convolution(Value x, const Scope& weights, const Convolution& shape) {
  Builder& builder = *x.builder;
  builder.require(shape.taps >= 2 && shape.taps <= kMaxCausalTaps,
                  formatted("`{}` must have from 2 to {} taps", weights.path, kMaxCausalTaps));
  ops::CausalConv op{.input = x.node,
                     .weight = builder.taps(weights, shape.taps, x.columns),
                     .activation = shape.activation,
                     .state = builder.recurrent_state((shape.taps - 1) * x.columns)};
  if (shape.bias) op.bias = builder.vector(weights / "bias", x.columns);
  return op;
}

ops::Norm normalisation(Value x, const Norm& norm) {
  const std::size_t group = norm.group == 0 ? x.columns : norm.group;
  x.builder->require(divides(group, x.columns),
                     formatted("a norm over {} does not fit a width of {}", group, x.columns));
  return {.input = x.node, .group = group, .epsilon = norm.epsilon};
}

WeightId table(Builder& builder, const Scope& weights, std::size_t rows, std::size_t width) {
  return builder.weight(
      {.name = (weights / "weight").path, .rows = rows, .columns = width, .gathered = true});
}

}  // namespace

Value embed(Builder& builder, Scope weights, std::size_t vocabulary_size, std::size_t width,
            std::optional<std::size_t> placeholder_token) {
  builder.require(placeholder_token < vocabulary_size,
                  "the padding token is not in the vocabulary");
  return builder.add(
      ops::TokenEmbedding{table(builder, weights, vocabulary_size, width), placeholder_token},
      width);
}

Value embed_positions(Builder& builder, Scope weights, std::size_t positions, std::size_t width,
                      std::size_t first) {
  return builder.add(ops::PositionEmbedding{table(builder, weights, positions, width), first},
                     width);
}

Value inject_rows(Value x) {
  x.builder->require(x.builder->model().encoder()->result_width() == x.columns,
                     "the tower's rows are not as wide as the decoder's");
  return x.builder->add(ops::InjectRows{x.node}, x.columns);
}

Value rms_norm(Value x, Scope weights, Norm norm) {
  ops::Norm op = normalisation(x, norm);
  op.weight = x.builder->vector(weights / "weight", op.group,
                                norm.plus_one ? Origin::Change::kPlusOne : Origin::Change::kNone);
  return x.builder->add(op, x.columns);
}

Value weightless_rms_norm(Value x, Norm norm) {
  return x.builder->add(normalisation(x, norm), x.columns);
}

Value layer_norm(Value x, Scope weights, float epsilon) {
  ops::Norm op = normalisation(x, {epsilon});
  op.subtracts_mean = true;
  op.weight = x.builder->vector(weights / "weight", x.columns);
  op.bias = x.builder->vector(weights / "bias", x.columns);
  return x.builder->add(op, x.columns);
}

Value linear(Value x, Scope weights, Linear shape) {
  return x.builder->add(matmul(x, weights, shape), shape.outputs);
}

Value rope(Value x, std::size_t head_dim, const RopeTable& table) {
  x.builder->require(divides(head_dim, x.columns) && 2 * table.pairs() <= head_dim,
                     formatted("RoPE on {} channels does not fit heads of {} in a width of {}",
                               2 * table.pairs(), head_dim, x.columns));
  return x.builder->add(ops::Rope{x.node, head_dim, x.builder->rope_table(table)}, x.columns);
}

Value activate(Value x, Activation activation) {
  return x.builder->add(ops::Activate{x.node, activation}, x.columns);
}

Value columns_of(Value x, std::size_t first, std::size_t count) {
  x.builder->require(first + count <= x.columns, "a slice runs past the end of its row");
  return x.builder->add(ops::Slice{x.node, first}, count);
}

Value concatenate(const std::vector<Value>& parts) {
  ops::Concatenate op;
  std::size_t width = 0;
  for (const Value& part : parts) {
    op.parts.push_back(part.node);
    width += part.columns;
  }
  return parts[0].builder->add(std::move(op), width);
}

Value repeat_columns(Value x, std::size_t width) {
  x.builder->require(divides(x.columns, width),
                     formatted("{} gates do not fit a width of {}", x.columns, width));
  return x.builder->add(ops::RepeatColumns{x.node}, width);
}

Value scaled_by(Value x, Scope number) {
  return x.builder->add(ops::Scale{.input = x.node, .weight = x.builder->vector(number, 1)},
                        x.columns);
}

Value operator+(Value left, Value right) { return elementwise<ops::Add>(left, right); }
Value operator*(Value left, Value right) { return elementwise<ops::Multiply>(left, right); }
Value operator*(Value x, float scale) {
  return x.builder->add(ops::Scale{x.node, scale}, x.columns);
}

Value mixture_of_experts(Value x, Value router_logits, Scope weights, Experts shape,
                         std::optional<Scope> score_bias) {
  Builder& builder = *x.builder;
  const std::size_t count = shape.routing.experts;
  builder.require(shape.routing.chosen <= count,
                  formatted("each token is to use {} of {} experts", shape.routing.chosen, count));
  // No tile of a stack may hold rows of two experts.
  builder.require(divides(kTileRows, x.columns) && divides(kTileRows, shape.hidden_width),
                  formatted("the widths of experts must be multiples of {}", kTileRows));
  const auto stack = [&](const char* layer, std::size_t rows, std::size_t columns) {
    return builder.weight({.name = (weights / layer / "weight").path,
                           .rows = saturated_product(count, rows),
                           .columns = columns,
                           .multiplied = true,
                           .origin = {.experts = count}});
  };
  ops::Experts op{.input = x.node,
                  .router_logits = router_logits.node,
                  .routing = shape.routing,
                  .gate = stack(shape.names.gate, shape.hidden_width, x.columns),
                  .up = stack(shape.names.up, shape.hidden_width, x.columns),
                  .down = stack(shape.names.down, x.columns, shape.hidden_width),
                  .activation = shape.activation};
  if (score_bias) op.score_bias = builder.vector(*score_bias, count);
  return builder.add(op, x.columns);
}

Attended causal_attention(Value queries, Value keys, Value values, Scope place, Heads heads) {
  Builder& builder = *queries.builder;
  const bool fits = divides(heads.head_dim, keys.columns) && keys.columns == values.columns &&
                    divides(keys.columns, queries.columns);
  builder.require(
      fits, formatted("`{}`: the number of key heads must divide that of query heads", place.path));
  const std::size_t cache = builder.kv_cache({.name = place.path,
                                              .heads = fits ? keys.columns / heads.head_dim : 0,
                                              .head_dim = heads.head_dim,
                                              .window = heads.window});
  const ops::Attention op{.queries = queries.node,
                          .added = ops::KeysAndValues{keys.node, values.node},
                          .cache = cache,
                          .head_dim = heads.head_dim,
                          .scale = heads.scale,
                          .soft_cap = heads.soft_cap};
  return {builder.add(op, queries.columns), cache};
}

Value cross_attention(Value queries, std::size_t cache, Heads heads) {
  return queries.builder->add(ops::Attention{.queries = queries.node,
                                             .cache = cache,
                                             .head_dim = heads.head_dim,
                                             .scale = heads.scale,
                                             .soft_cap = heads.soft_cap},
                              queries.columns);
}

Value causal_conv(Value x, Scope weights, Convolution shape) {
  return x.builder->add(convolution(x, weights, shape), x.columns);
}

Value gated_causal_conv(Value x, Value before, Value after, Scope weights, Convolution shape) {
  x.builder->require(before.columns == x.columns && after.columns == x.columns,
                     formatted("the gates of `{}` differ in width", weights.path));
  ops::CausalConv op = convolution(x, weights, shape);
  op.gates = {before.node, after.node};
  return x.builder->add(op, x.columns);
}

Value delta_rule(DeltaInputs inputs, Scope weights, DeltaHeads heads) {
  Builder& builder = *inputs.packed.builder;
  const std::size_t count = heads.value_heads;
  builder.require(
      divides(heads.key_heads, count) &&
          inputs.packed.columns == 2 * heads.keys_width() + heads.values_width() &&
          inputs.decays.columns == count && inputs.strengths.columns == count,
      formatted("`{}`: the number of key heads must divide that of value heads", weights.path));
  const ops::DeltaRule op{
      .packed = inputs.packed.node,
      .decays = inputs.decays.node,
      .strengths = inputs.strengths.node,
      .heads = heads,
      .decay_scale = builder.vector(weights / "A_log", count, Origin::Change::kNegativeExp),
      .decay_bias = builder.vector(weights / "dt_bias", count),
      .epsilon = 1e-6F,
      .state = builder.recurrent_state(heads.values_width() * heads.key_dim)};
  return builder.add(op, heads.values_width());
}

void logits(Value x, Scope weights, Linear shape, float soft_cap) {
  x.builder->add(ops::Logits{matmul(x, weights, shape), soft_cap}, shape.outputs);
}

void output(Value x) { x.builder->add(ops::Output{x.node}, x.columns); }

}  // namespace sedum
