#include "graph/tower_calls.h"

#include "graph/nodes.h"

namespace sedum {
namespace {

std::size_t merged_side(Value x) { return x.builder->spec().sight->merged; }

Value merging(Op op, Value x, std::size_t columns) {
  return added(
      *x.builder,
      {.op = op, .columns = columns, .inputs = {x.node}, .group = merged_side(x), .pace = 1});
}

}  // namespace

Value patches(Builder& builder, const VisionConfig& vision) {
  builder.start_encoder(sight);
  return added(
      builder,
      {.op = Op::kFrames, .columns = sight.patch_floats(), .pace = sight.merged * sight.merged});
}

Value plus_grid_positions(Value x, Scope weights, std::size_t side) {
  Builder& builder = *x.builder;
  const bool fits = builder.spec().sight->grid == Grid{side, side};
  const WeightId table = builder.weight({.name = (weights / "weight").path,
                                         .rows = side * side,
                                         .columns = x.columns,
                                         .gathered = fits});
  return x + added(builder, {.op = fits ? Op::kPosition : Op::kResizedPosition,
                             .columns = x.columns,
                             .weight = table,
                             .group = side,
                             .pace = builder.node(x.node).pace});
}

Value merge_patches(Value x) {
  return merging(Op::kMergePatches, x, x.columns * merged_side(x) * merged_side(x));
}

Value average_patches(Value x) { return merging(Op::kAveragePatches, x, x.columns); }

Value plus_first_row(Value x, Scope weights, std::size_t rows) {
  const WeightId row = x.builder->weight(
      {.name = (weights / "weight").path,
       .rows = 1,
       .columns = x.columns,
       .origin = {.part = {0, x.columns, rows * x.columns}, .change = Origin::Change::kFlattened}});
  return added(*x.builder,
               {.op = Op::kAffine, .columns = x.columns, .inputs = {x.node}, .bias = row});
}

Value pool_texts(Value x) {
  return added(*x.builder,
               {.op = Op::kPoolTexts, .columns = x.columns, .inputs = {x.node}, .is_pooled = true});
}

Value passing_attention(Value queries, Value keys, Value values, Scope place, Heads heads,
                        const std::optional<DistanceTable>& table) {
  Builder& builder = *queries.builder;
  const bool fits = divides(heads.head_dim, keys.columns);
  builder.require(fits, formatted("`{}`: its heads do not divide its width", place.path));
  const std::size_t count = fits ? keys.columns / heads.head_dim : 1;
  std::optional<WeightId> biases;
  if (table) {
    biases = builder.weight(
        {.name = (table->weights / "weight").path, .rows = table->buckets, .columns = count});
  }
  const std::size_t cache = builder.cache({.name = place.path,
                                           .heads = count,
                                           .head_dim = heads.head_dim,
                                           .is_whole = true,
                                           .is_passing = true});
  return attention(queries, {queries.node, keys.node, values.node}, cache, heads, biases);
}

Value times_matrix(Value x, Scope name, std::size_t outputs) {
  const WeightId weight = x.builder->weight({.name = name.path,
                                             .rows = outputs,
                                             .columns = x.columns,
                                             .multiplied = true,
                                             .origin = {.change = Origin::Change::kTransposed}});
  return added(*x.builder,
               {.op = Op::kLinear, .columns = outputs, .inputs = {x.node}, .weight = weight});
}

void give_features(Value x) {
  x.builder->add({.op = Op::kFeatures, .columns = x.columns, .inputs = {x.node}});
  x.builder->end_encoder();
}

Value with_features(Value x) {
  const ModelSpec& graph = x.builder->spec();
  if (!graph.sight) return x;
  x.builder->require(graph.feature_width() == x.columns,
                     "the tower's rows are not as wide as the decoder's");
  return added(*x.builder, {.op = Op::kOverlay, .columns = x.columns, .inputs = {x.node}});
}

}  // namespace sedum
