#include "graph/builder.h"

#include <algorithm>

#include "graph/nodes.h"
#include "quant/tensor.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxTaps = 16;
constexpr std::size_t kMaxRecurrenceFloats = std::size_t{1} << 26;

Value elementwise(Op op, Value left, Value right) {
  left.builder->require(left.columns == right.columns,
                        formatted("widths {} and {} differ", left.columns, right.columns));
  return added(*left.builder,
               {.op = op, .columns = left.columns, .inputs = {left.node, right.node}});
}

std::string part_name(const std::string& origin, const RowPart& part) {
  return part.size == part.period ? origin : formatted("{}[{}]", origin, part.offset);
}

Node product(Op op, Value x, const Scope& weights, const Linear& shape) {
  const std::string origin = (weights / "weight").path;
  const WeightId weight = x.builder->weight({.name = part_name(origin, shape.part),
                                             .rows = shape.outputs,
                                             .columns = x.columns,
                                             .multiplied = true,
                                             .origin = {origin, shape.part}});
  return {.op = op, .columns = shape.outputs, .inputs = {x.node}, .weight = weight};
}

Node convolution(Value x, const Scope& weights, const Convolution& shape) {
  Builder& builder = *x.builder;
  builder.require(shape.taps >= 2 && shape.taps <= kMaxTaps,
                  formatted("`{}` must have from 2 to {} taps", weights.path, kMaxTaps));
  Node node{.op = Op::kConvolve,
            .columns = x.columns,
            .inputs = {x.node},
            .weight = tap_rows(x, weights, shape.taps, x.columns),
            .index = builder.recurrence((shape.taps - 1) * x.columns),
            .activation = shape.activation};
  if (shape.bias) node.bias = vector(x, weights / "bias", x.columns);
  return node;
}

Node normalisation(Value x, const Norm& norm) {
  const std::size_t group = norm.group == 0 ? x.columns : norm.group;
  x.builder->require(divides(group, x.columns),
                     formatted("a norm over {} does not fit a width of {}", group, x.columns));
  return {.op = Op::kNorm,
          .columns = x.columns,
          .inputs = {x.node},
          .group = group,
          .epsilon = norm.epsilon};
}

}  // namespace

NodeId Builder::add(Node node) {
  if (node.pace == 0) node.pace = node.inputs.empty() ? 1 : graph_.nodes[node.inputs[0]].pace;
  if (!node.inputs.empty()) node.is_pooled |= graph_.nodes[node.inputs[0]].is_pooled;
  graph_.nodes.push_back(std::move(node));
  return graph_.nodes.size() - 1;
}

WeightId Builder::weight(WeightSpec spec) {
  if (spec.origin.name.empty()) spec.origin.name = spec.name;
  require(spec.rows > 0 && spec.rows <= kMaxRows && spec.columns > 0 && spec.columns <= kMaxColumns,
          formatted("`{}` would be {} x {}; the limit is {} x {}", spec.name, spec.rows,
                    spec.columns, kMaxRows, kMaxColumns));
  const auto [found, is_new] = weight_ids_.try_emplace(spec.name, graph_.weights.size());
  if (is_new) graph_.weights.push_back(spec);
  WeightSpec& known = graph_.weights[found->second];
  require(known.rows == spec.rows && known.columns == spec.columns,
          formatted("`{}` is used with two shapes", spec.name));
  known.gathered |= spec.gathered;
  known.multiplied |= spec.multiplied;
  return found->second;
}

std::size_t Builder::cache(CacheSpec spec) {
  graph_.caches.push_back(std::move(spec));
  return graph_.caches.size() - 1;
}

std::size_t Builder::rope(const RopeTable& table) {
  const std::size_t index = std::ranges::find(graph_.ropes, table) - graph_.ropes.begin();
  if (index == graph_.ropes.size()) graph_.ropes.push_back(table);
  return index;
}

std::size_t Builder::recurrence(std::size_t floats) {
  require(floats <= kMaxRecurrenceFloats,
          formatted("a layer's state would have {} numbers; the limit is {}", floats,
                    kMaxRecurrenceFloats));
  graph_.recurrences.push_back(floats);
  return graph_.recurrences.size() - 1;
}

void Builder::set_extent(std::size_t layers, std::size_t context_length) {
  graph_.layers = layers;
  graph_.context_length = context_length;
}

void Builder::require(bool condition, const std::string& problem) {
  if (!condition && !error_) error_ = Error{ErrorKind::kCorrupt, problem};
}

Result<ModelSpec> Builder::finish() && {
  const Op output = graph_.embedding ? Op::kFeatures : Op::kHead;
  require(!graph_.nodes.empty() && graph_.nodes.back().op == output, "the model has no output");
  if (error_) return *error_;
  return std::move(graph_);
}

Value embed(Builder& builder, Scope weights, std::size_t vocabulary_size, std::size_t width) {
  const WeightId weight = builder.weight({.name = (weights / "weight").path,
                                          .rows = vocabulary_size,
                                          .columns = width,
                                          .gathered = true});
  return added(builder, {.op = Op::kEmbed, .columns = width, .weight = weight});
}

Value rms_norm(Value x, Scope weights, Norm norm) {
  Node node = normalisation(x, norm);
  node.weight = vector(x, weights / "weight", node.group,
                       norm.plus_one ? Origin::Change::kPlusOne : Origin::Change::kNone);
  return added(*x.builder, std::move(node));
}

Value weightless_rms_norm(Value x, Norm norm) { return added(*x.builder, normalisation(x, norm)); }

Value layer_norm(Value x, Scope weights, float epsilon) {
  Node node = normalisation(x, {epsilon});
  node.centres = true;
  node.weight = vector(x, weights / "weight", x.columns);
  node.bias = vector(x, weights / "bias", x.columns);
  return added(*x.builder, std::move(node));
}

Value embed_positions(Builder& builder, Scope weights, std::size_t positions, std::size_t width,
                      std::size_t first) {
  const WeightId weight = builder.weight(
      {.name = (weights / "weight").path, .rows = positions, .columns = width, .gathered = true});
  return added(builder, {.op = Op::kPosition, .columns = width, .weight = weight, .index = first});
}

Value linear(Value x, Scope weights, Linear shape) {
  Node node = product(Op::kLinear, x, weights, shape);
  if (shape.bias) {
    const std::string origin = (weights / "bias").path;
    node.bias = x.builder->weight({.name = part_name(origin, shape.part),
                                   .rows = 1,
                                   .columns = shape.outputs,
                                   .origin = {origin, shape.part}});
  }
  return added(*x.builder, std::move(node));
}

Value rope(Value x, std::size_t head_dim, const RopeTable& table) {
  x.builder->require(divides(head_dim, x.columns) && 2 * table.pairs() <= head_dim,
                     formatted("RoPE on {} channels does not fit heads of {} in a width of {}",
                               2 * table.pairs(), head_dim, x.columns));
  return added(*x.builder, {.op = Op::kRope,
                            .columns = x.columns,
                            .inputs = {x.node},
                            .group = head_dim,
                            .index = x.builder->rope(table)});
}

Attended causal_attention(Value queries, Value keys, Value values, Scope place, Heads heads) {
  Builder& builder = *queries.builder;
  const bool fits = divides(heads.head_dim, keys.columns) && keys.columns == values.columns &&
                    divides(keys.columns, queries.columns);
  builder.require(
      fits, formatted("`{}`: the number of key heads must divide that of query heads", place.path));
  const std::size_t cache = builder.cache({.name = place.path,
                                           .heads = fits ? keys.columns / heads.head_dim : 0,
                                           .head_dim = heads.head_dim,
                                           .window = heads.window,
                                           .is_passing = builder.spec().embedding.has_value()});
  return {attention(queries, {queries.node, keys.node, values.node}, cache, heads), cache};
}

Value shared_attention(Value queries, const Attended& source, Heads heads) {
  queries.builder->require(queries.columns == source.output.columns,
                           "layers that share keys must have the same heads");
  return attention(queries, {queries.node}, source.cache, heads);
}

Value convolve(Value x, Scope weights, Convolution shape) {
  return added(*x.builder, convolution(x, weights, shape));
}

Value gated_convolve(Value x, Value before, Value after, Scope weights, Convolution shape) {
  x.builder->require(before.columns == x.columns && after.columns == x.columns,
                     formatted("the gates of `{}` differ in width", weights.path));
  Node node = convolution(x, weights, shape);
  node.inputs = {x.node, before.node, after.node};
  return added(*x.builder, std::move(node));
}

Value delta_rule(DeltaInputs inputs, Scope weights, DeltaHeads heads) {
  const Value x = inputs.packed;
  const std::size_t count = heads.value_heads;
  x.builder->require(
      divides(heads.key_heads, count) &&
          x.columns == 2 * heads.keys_width() + heads.values_width() &&
          inputs.decays.columns == count && inputs.strengths.columns == count,
      formatted("`{}`: the number of key heads must divide that of value heads", weights.path));
  return added(*x.builder,
               {.op = Op::kDeltaRule,
                .columns = heads.values_width(),
                .inputs = {x.node, inputs.decays.node, inputs.strengths.node},
                .weight = vector(x, weights / "A_log", count, Origin::Change::kNegativeExp),
                .bias = vector(x, weights / "dt_bias", count),
                .index = x.builder->recurrence(heads.values_width() * heads.key_dim),
                .epsilon = 1e-6F,
                .delta = heads});
}

Value activate(Value x, Activation activation) {
  return added(
      *x.builder,
      {.op = Op::kActivate, .columns = x.columns, .inputs = {x.node}, .activation = activation});
}

Value columns_of(Value x, std::size_t first, std::size_t count) {
  x.builder->require(first + count <= x.columns, "a slice runs past the end of its row");
  return added(*x.builder,
               {.op = Op::kSlice, .columns = count, .inputs = {x.node}, .index = first});
}

Value scaled_by(Value x, Scope number) {
  return added(
      *x.builder,
      {.op = Op::kScale, .columns = x.columns, .inputs = {x.node}, .weight = vector(x, number, 1)});
}

Value operator+(Value left, Value right) { return elementwise(Op::kAdd, left, right); }
Value operator*(Value left, Value right) { return elementwise(Op::kMultiply, left, right); }

Value operator*(Value x, float scale) {
  return added(*x.builder,
               {.op = Op::kScale, .columns = x.columns, .inputs = {x.node}, .scale = scale});
}

void logits(Value x, Scope weights, std::size_t vocabulary_size, float soft_cap) {
  Node node = product(Op::kHead, x, weights, {.outputs = vocabulary_size});
  node.scale = soft_cap;
  x.builder->add(std::move(node));
}

void biased_logits(Value x, Scope weights, std::size_t vocabulary_size) {
  Node node = product(Op::kHead, x, weights, {.outputs = vocabulary_size});
  node.bias = vector(x, weights / "bias", vocabulary_size);
  x.builder->add(std::move(node));
}

}  // namespace sedum
