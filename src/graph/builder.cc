#include "graph/builder.h"

#include <algorithm>

#include "quant/tensor.h"

namespace sedum {
namespace {

Value added(Builder& builder, Node node) {
  const std::size_t columns = node.columns;
  return {&builder, builder.add(std::move(node)), columns};
}

Value elementwise(Op op, Value left, Value right) {
  left.builder->require(left.columns == right.columns,
                        formatted("widths {} and {} differ", left.columns, right.columns));
  return added(*left.builder,
               {.op = op, .columns = left.columns, .inputs = {left.node, right.node}});
}

Node product(Op op, Value x, const Scope& weights, std::size_t outputs) {
  const WeightId weight = x.builder->weight({.name = (weights / "weight").path,
                                             .rows = outputs,
                                             .columns = x.columns,
                                             .multiplied = true});
  return {.op = op, .columns = outputs, .inputs = {x.node}, .weight = weight};
}

bool divides(std::size_t part, std::size_t whole) { return part > 0 && whole % part == 0; }

}  // namespace

NodeId Builder::add(Node node) {
  graph_.nodes.push_back(std::move(node));
  return graph_.nodes.size() - 1;
}

WeightId Builder::weight(const WeightSpec& spec) {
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

void Builder::require(bool condition, const std::string& problem) {
  if (!condition && !error_) error_ = Error{ErrorKind::kCorrupt, problem};
}

Result<Graph> Builder::finish() && {
  require(!graph_.nodes.empty() && graph_.nodes.back().op == Op::kHead, "the model has no output");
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
  const std::size_t group = norm.group == 0 ? x.columns : norm.group;
  x.builder->require(divides(group, x.columns),
                     formatted("`{}`: {} does not divide {}", weights.path, group, x.columns));
  const WeightId weight =
      x.builder->weight({.name = (weights / "weight").path, .rows = 1, .columns = group});
  return added(*x.builder, {.op = Op::kRmsNorm,
                            .columns = x.columns,
                            .inputs = {x.node},
                            .weight = weight,
                            .group = group,
                            .epsilon = norm.epsilon});
}

Value linear(Value x, Scope weights, Linear shape) {
  Node node = product(Op::kLinear, x, weights, shape.outputs);
  if (shape.bias) {
    node.bias =
        x.builder->weight({.name = (weights / "bias").path, .rows = 1, .columns = shape.outputs});
  }
  return added(*x.builder, std::move(node));
}

Value rope(Value x, const RopeTable& table) {
  const std::size_t head_dim = 2 * table.size();
  x.builder->require(
      divides(head_dim, x.columns),
      formatted("RoPE on {} channels does not fit a width of {}", head_dim, x.columns));
  return added(*x.builder, {.op = Op::kRope,
                            .columns = x.columns,
                            .inputs = {x.node},
                            .group = head_dim,
                            .index = x.builder->rope(table)});
}

Value causal_attention(Value queries, Value keys, Value values, Scope place, Heads heads) {
  Builder& builder = *queries.builder;
  const bool fits = divides(heads.head_dim, keys.columns) && keys.columns == values.columns &&
                    divides(keys.columns, queries.columns);
  builder.require(
      fits, formatted("`{}`: the number of key heads must divide that of query heads", place.path));
  const std::size_t cache =
      builder.cache({place.path, fits ? keys.columns / heads.head_dim : 0, heads.head_dim});
  return added(builder, {.op = Op::kAttention,
                         .columns = queries.columns,
                         .inputs = {queries.node, keys.node, values.node},
                         .group = heads.head_dim,
                         .index = cache,
                         .scale = heads.scale});
}

Value silu(Value x) {
  return added(*x.builder, {.op = Op::kSilu, .columns = x.columns, .inputs = {x.node}});
}

Value operator+(Value left, Value right) { return elementwise(Op::kAdd, left, right); }
Value operator*(Value left, Value right) { return elementwise(Op::kMultiply, left, right); }

void logits(Value x, Scope weights, std::size_t vocabulary_size) {
  x.builder->add(product(Op::kHead, x, weights, vocabulary_size));
}

}  // namespace sedum
