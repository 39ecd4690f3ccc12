#include "graph/encoder_calls.h"

#include <bit>
#include <cmath>

#include "graph/nodes.h"

namespace sedum {
namespace {

std::size_t pace_of(Value x) { return x.builder->node(x.node).pace; }

Value affine(Value x, std::optional<WeightId> weight, std::optional<WeightId> bias) {
  return added(*x.builder, {.op = Op::kAffine,
                            .columns = x.columns,
                            .inputs = {x.node},
                            .weight = weight,
                            .bias = bias});
}

std::size_t whole_cache(Value keys, const Scope& place, const Heads& heads) {
  const bool fits = divides(heads.head_dim, keys.columns);
  keys.builder->require(fits, formatted("`{}`: its heads do not divide its width", place.path));
  return keys.builder->cache({.name = place.path,
                              .heads = fits ? keys.columns / heads.head_dim : 0,
                              .head_dim = heads.head_dim,
                              .is_whole = true});
}

}  // namespace

Value frames(Builder& builder, const AudioConfig& audio) {
  builder.start_encoder(hearing);
  return added(builder,
               {.op = Op::kFrames, .columns = hearing.bins, .pace = hearing.frames_in_row});
}

Value offsets(Builder& builder, std::size_t width) {
  builder.require(width % 2 == 0, "relative positions need an even width");
  RopeTable table;
  for (std::size_t column = 0; column + 1 < width; column += 2) {
    table.frequencies.push_back(
        1 / std::pow(10000.0F, static_cast<float>(column) / static_cast<float>(width)));
  }
  return added(builder,
               {.op = Op::kOffsets, .columns = width, .index = builder.rope(table), .pace = 2});
}

Value unfold(Value x, Window window) {
  return added(*x.builder, {.op = Op::kUnfold,
                            .columns = x.columns * window.taps,
                            .inputs = {x.node},
                            .group = window.taps,
                            .index = window.stride,
                            .pace = pace_of(x) / window.stride});
}

Value filter(Value x, Scope weights, Convolution shape) {
  x.builder->require(
      shape.taps % 2 == 1 && shape.taps <= kMaxFilterTaps,
      formatted("`{}` must have an odd number of taps, up to {}", weights.path, kMaxFilterTaps));
  Node node{.op = Op::kFilter,
            .columns = x.columns,
            .inputs = {x.node},
            .weight = tap_rows(x, weights, shape.taps, x.columns),
            .group = shape.taps};
  if (shape.bias) node.bias = vector(x, weights / "bias", x.columns);
  return added(*x.builder, std::move(node));
}

Value subsample(Value x, Scope layers, std::size_t channels) {
  constexpr std::size_t kTaps = 9;
  const std::size_t pace = pace_of(x);
  x.builder->require(std::has_single_bit(pace) && pace > 1 && divides(pace, x.columns),
                     "the subsampling factor must be a power of two that divides the mel bins");
  Node node{.op = Op::kSubsample,
            .columns = x.columns / pace * channels,
            .inputs = {x.node},
            .group = channels,
            .pace = 1};
  const auto add_layer = [&](std::size_t index, std::size_t taps) {
    node.stack.push_back(tap_rows(x, layers / index, taps, channels));
    node.stack.push_back(vector(x, layers / index / "bias", channels));
  };
  add_layer(0, kTaps);
  for (std::size_t left = pace / 2, index = 2; left > 1; left /= 2, index += 3) {
    add_layer(index, kTaps);
    add_layer(index + 1, channels);
  }
  return added(*x.builder, std::move(node));
}

Value batch_norm(Value x, Scope weights) {
  using Change = Origin::Change;
  x.builder->ignore((weights / "num_batches_tracked").path);
  x = affine(x, {}, vector(x, weights / "running_mean", x.columns, Change::kNegated));
  x = affine(x, vector(x, weights / "running_var", x.columns, Change::kInverseDeviation), {});
  const WeightId factors = vector(x, weights / "weight", x.columns);
  return affine(x, factors, vector(x, weights / "bias", x.columns));
}

Value plus_heads(Value x, Scope name) {
  return affine(x, {}, vector(x, name, x.columns, Origin::Change::kFlattened));
}

Value whole_attention(Value queries, Value keys, Value values, Scope place, Heads heads,
                      std::optional<Distances> distances) {
  std::vector inputs{queries.node, keys.node, values.node};
  if (distances) inputs.insert(inputs.end(), {distances->queries.node, distances->keys.node});
  return attention(queries, std::move(inputs), whole_cache(keys, place, heads), heads);
}

std::size_t remember(Value keys, Value values, Scope place, Heads heads) {
  const std::size_t cache = whole_cache(keys, place, heads);
  keys.builder->add({.op = Op::kRemember,
                     .columns = keys.columns,
                     .inputs = {keys.node, values.node},
                     .group = heads.head_dim,
                     .index = cache});
  return cache;
}

Value cross_attention(Value queries, std::size_t cache, Heads heads) {
  return attention(queries, {queries.node}, cache, heads);
}

}  // namespace sedum
