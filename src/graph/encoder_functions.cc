#include "graph/encoder_functions.h"

#include <bit>
#include <cmath>

#include "base/portable_math.h"

namespace sedum {
namespace {

std::size_t row_multiplier_of(Value x) { return x.builder->node(x).row_multiplier; }

Value affine(Value x, std::optional<WeightId> weight, std::optional<WeightId> bias) {
  return x.builder->add(ops::Affine{x.node, weight, bias}, x.columns);
}

std::size_t bidirectional_cache(Value keys, const Scope& place, const Heads& heads) {
  const bool fits = divides(heads.head_dim, keys.columns);
  keys.builder->require(fits, formatted("`{}`: its heads do not divide its width", place.path));
  return keys.builder->kv_cache({.name = place.path,
                                 .heads = fits ? keys.columns / heads.head_dim : 1,
                                 .head_dim = heads.head_dim,
                                 .window = heads.window,
                                 .is_bidirectional = true});
}

}  // namespace

Value float_input(Builder& builder) {
  const GraphInput& input = builder.graph().input;
  return builder.add(ops::FloatInput{}, input.columns, input.row_multiplier);
}

std::vector<float> distance_frequencies(std::size_t width) {
  std::vector<float> frequencies;
  for (std::size_t column = 0; column + 1 < width; column += 2) {
    frequencies.push_back(
        1 / std::pow(10000.0F, static_cast<float>(column) / static_cast<float>(width)));
  }
  return frequencies;
}

Value relative_positions(Builder& builder, std::size_t width) {
  builder.require(width % 2 == 0, "relative positions need an even width");
  const RopeTable table{.frequencies = distance_frequencies(width)};
  return builder.add(ops::RelativePositions{builder.rope_table(table)}, width, 2);
}

Value plus_grid_positions(Value x, Scope weights, std::size_t side) {
  Builder& builder = *x.builder;
  const bool fits = builder.graph().input.fixed_attention_rows == side * side;
  const WeightId table = builder.weight({.name = (weights / "weight").path,
                                         .rows = side * side,
                                         .columns = x.columns,
                                         .gathered = fits});
  const Op lookup =
      fits ? Op(ops::PositionEmbedding{table}) : Op(ops::ResizedPositionEmbedding{table, side});
  return x + builder.add(lookup, x.columns, row_multiplier_of(x));
}

Value plus_gathered_positions(Value x, Scope table, std::size_t side,
                              ops::GridPositionEmbedding::Kind kind) {
  const bool is_square = kind == ops::GridPositionEmbedding::Kind::kInterpolated;
  const WeightId id = x.builder->weight({.name = table.path,
                                         .rows = side * (is_square ? side : 2),
                                         .columns = x.columns,
                                         .gathered = true});
  return x + x.builder->add(ops::GridPositionEmbedding{id, side, kind}, x.columns,
                            row_multiplier_of(x));
}

RopeTable axial_rope(std::size_t head_dim, float theta, Axis first) {
  const std::size_t each = head_dim / 4;
  RopeTable table;
  for (const Axis axis : {first, first == kRowAxis ? kColumnAxis : kRowAxis}) {
    for (std::size_t pair = 0; pair < each; ++pair) {
      table.frequencies.push_back(
          1 / portable::pow(theta, static_cast<float>(pair) / static_cast<float>(each)));
      table.axes.push_back(axis);
    }
  }
  return table;
}

Value clipped_linear(Value x, Scope weights, std::size_t outputs, bool is_clipped) {
  const auto clamped = [&](Value y, const std::string& side) {
    if (!is_clipped) return y;
    const auto bound = [&](const char* end) {
      return y.builder->vector(weights / (side + end), 1, Origin::Change::kFinite);
    };
    return y.builder->add(ops::Clamp{y.node, bound("_min"), bound("_max")}, y.columns);
  };
  return clamped(linear(clamped(x, "input"), weights / "linear", {outputs}), "output");
}

Value batch_norm(Value x, Scope weights) {
  using Change = Origin::Change;
  Builder& builder = *x.builder;
  builder.ignore((weights / "num_batches_tracked").path);
  x = affine(x, {}, builder.vector(weights / "running_mean", x.columns, Change::kNegated));
  x = affine(x, builder.vector(weights / "running_var", x.columns, Change::kInverseDeviation), {});
  const WeightId factors = builder.vector(weights / "weight", x.columns);
  return affine(x, factors, builder.vector(weights / "bias", x.columns));
}

Value plus_heads(Value x, Scope name) {
  return affine(x, {}, x.builder->vector(name, x.columns, Origin::Change::kFlattened));
}

Value plus_first_row(Value x, Scope weights, std::size_t rows) {
  const WeightId row = x.builder->weight(
      {.name = (weights / "weight").path,
       .rows = 1,
       .columns = x.columns,
       .origin = {.part = {0, x.columns, rows * x.columns}, .change = Origin::Change::kFlattened}});
  return affine(x, {}, row);
}

Value times_matrix(Value x, Scope name, std::size_t outputs) {
  const WeightId weight = x.builder->weight({.name = name.path,
                                             .rows = outputs,
                                             .columns = x.columns,
                                             .multiplied = true,
                                             .origin = {.change = Origin::Change::kTransposed}});
  return x.builder->add(ops::Linear{x.node, weight}, outputs);
}

Value unfold(Value x, Window window) {
  return x.builder->add(ops::Unfold{x.node, window.taps, window.stride}, x.columns * window.taps,
                        row_multiplier_of(x) / window.stride);
}

Value depthwise_conv(Value x, Scope weights, Convolution shape, Reach reach) {
  Builder& builder = *x.builder;
  builder.require(
      shape.taps % 2 == 1 && shape.taps <= kMaxDepthwiseTaps,
      formatted("`{}` must have an odd number of taps, up to {}", weights.path, kMaxDepthwiseTaps));
  ops::DepthwiseConv op{x.node, shape.taps, builder.taps(weights, shape.taps, x.columns)};
  op.is_causal = reach != Reach::kBothWays;
  if (reach == Reach::kStream) op.history = builder.history(x, shape.taps);
  if (shape.bias) op.bias = builder.vector(weights / "bias", x.columns);
  return builder.add(op, x.columns);
}

Value subsample(Value x, const std::vector<Scope>& layers, std::size_t channels, Reach reach) {
  constexpr std::size_t kTaps = 9;
  Builder& builder = *x.builder;
  const std::size_t factor = row_multiplier_of(x);
  builder.require(std::has_single_bit(factor) && factor > 1 && divides(factor, x.columns),
                  "the subsampling factor must be a power of two that divides the mel bins");
  ops::Subsample op{x.node, channels};
  for (const Scope& layer : layers) {
    const bool is_pointwise = !op.layers.empty() && op.layers.size() % 2 == 0;
    op.layers.push_back({builder.taps(layer, is_pointwise ? channels : kTaps, channels),
                         builder.vector(layer / "bias", channels)});
  }
  if (reach == Reach::kStream) op.history = builder.history(x, 2 * factor);
  const std::size_t width = op.columns_after(x.columns, op.stages()) * channels;
  return builder.add(std::move(op), width, 1);
}

Value chunk_attention(ChunkInputs inputs, Scope distance_layer, Heads heads,
                      std::size_t longest_chunk) {
  Builder& builder = *inputs.queries.builder;
  const std::size_t width = inputs.queries.columns;
  builder.require(divides(heads.head_dim, width) && width % 2 == 0,
                  formatted("`{}`: its heads do not divide its width", distance_layer.path));
  ops::ChunkAttention op{.queries = inputs.queries.node,
                         .distance_queries = inputs.distance_queries.node,
                         .added = {inputs.keys.node, inputs.values.node},
                         .head_dim = heads.head_dim,
                         .scale = heads.scale,
                         .longest_chunk = longest_chunk,
                         .keys = builder.history(inputs.keys, heads.window),
                         .values = builder.history(inputs.values, heads.window)};
  op.distance_keys = builder.weight({.name = (distance_layer / "by_distance").path,
                                     .rows = op.greatest_distance() + longest_chunk,
                                     .columns = width,
                                     .origin = {.name = (distance_layer / "weight").path,
                                                .change = Origin::Change::kOfDistances,
                                                .greatest_distance = op.greatest_distance()}});
  return builder.add(op, width);
}

Value bidirectional_attention(Value queries, Value keys, Value values, Scope place, Heads heads,
                              const PositionBias& bias) {
  Builder& builder = *queries.builder;
  builder.require(
      divides(keys.columns, queries.columns),
      formatted("`{}`: the number of key heads must divide that of query heads", place.path));
  ops::Attention op{.queries = queries.node,
                    .added = ops::KeysAndValues{keys.node, values.node},
                    .cache = bidirectional_cache(keys, place, heads),
                    .head_dim = heads.head_dim,
                    .scale = heads.scale,
                    .soft_cap = heads.soft_cap,
                    .relative = bias.relative};
  if (bias.bucket_table) {
    op.distance_bias = builder.weight({.name = (*bias.bucket_table / "weight").path,
                                       .rows = kDistanceBuckets,
                                       .columns = builder.model().kv_caches[op.cache].heads});
  }
  return builder.add(op, queries.columns);
}

std::size_t write_kv_cache(Value keys, Value values, Scope place, Heads heads) {
  const std::size_t cache = bidirectional_cache(keys, place, heads);
  keys.builder->add(ops::WriteKvCache{{keys.node, values.node}, cache}, keys.columns);
  return cache;
}

Value concatenate_squares(Value x, std::size_t side) {
  return x.builder->add(ops::PoolSquares{.input = x.node, .side = side, .averages = false},
                        x.columns * side * side, row_multiplier_of(x) / (side * side));
}

Value average_squares(Value x, std::size_t side) {
  return x.builder->add(ops::PoolSquares{.input = x.node, .side = side, .averages = true},
                        x.columns, row_multiplier_of(x) / (side * side));
}

Value pool_sequences(Value x, Pooling pooling) {
  return x.builder->add(ops::PoolSequences{x.node, pooling}, x.columns);
}

}  // namespace sedum
