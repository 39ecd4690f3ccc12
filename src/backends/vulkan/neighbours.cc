// Nodes that read other rows than their own, apart from attention.
#include "backends/vulkan/pass.h"

namespace sedum::vulkan {

Value Pass::lower(const ops::CausalConv& op) {
  const ConvolveCall call{.columns = count(node().columns),
                          .stride = count(node().columns),
                          .taps = count(weights_.tensors[op.weight].rows),
                          .activation = activation_code(op.activation)};
  std::array<Range, 3> inputs{};  // The last two are for gates.
  for (std::size_t index = 0; index < node().inputs.size(); ++index)
    inputs[index] = live(stored(values_[node().inputs[index]]));
  Value result = fresh(rows_.size(), node().columns);
  commands_.add(Dispatch{
      .kernel = {Shader::kConvolve},
      .call = words_of(call),
      .bindings = {live_places(), inputs[0], inputs[1], inputs[2], on_device_.vector(op.weight),
                   on_device_.vector(op.bias), shared_.states.recurrence(op.state), live(result)},
      .outputs = 6,
      .groups = {divide_up(node().columns, kColumnThreads), rows_.size(), 1}});
  return result;
}

Value Pass::lower(const ops::DeltaRule& op) {
  const DeltaHeads& heads = op.heads;
  const Value& packed = stored(values_[op.packed]);
  const Value& decays = stored(values_[op.decays]);
  const Value& strengths = stored(values_[op.strengths]);
  const DeltaCall call{.key_heads = count(heads.key_heads),
                       .value_heads = count(heads.value_heads),
                       .value_dim = count(heads.value_dim),
                       .is_interleaved = heads.interleaved,
                       .packed_stride = count(packed.stride),
                       .gate_stride = count(decays.stride),
                       .epsilon = op.epsilon};
  Value result = fresh(rows_.size(), node().columns);
  commands_.add(Dispatch{
      .kernel = {Shader::kDeltaRule, {count(heads.key_dim / 4)}},
      .call = words_of(call),
      .bindings = {live_places(), live(packed), live(decays), live(strengths),
                   on_device_.vector(op.decay_scale), on_device_.vector(op.decay_bias),
                   shared_.states.recurrence(op.state), live(result)},
      .outputs = 6,
      .groups = {divide_up(node().columns, kColumnThreads), places_.back().first_row + 1, 1}});
  return result;
}

// `more` is the weight, the bias and the terms.
Value Pass::gather_neighbours(int operation, const Value& x, NeighboursCall call, std::size_t rows,
                              std::array<Range, 3> more) {
  call.source_rows = count(x.rows);
  call.source_columns = count(x.columns);
  call.source_stride = count(x.stride);
  call.result_stride = call.columns;
  Value result = fresh(rows, call.columns);
  commands_.add(Dispatch{.kernel = {Shader::kNeighbours, {count(operation)}},
                         .call = words_of(call),
                         .bindings = {live(x), more[0], more[1], more[2], live(result)},
                         .outputs = 4,
                         .groups = {divide_up(call.columns, kColumnThreads), rows, 1}});
  return result;
}

Value Pass::lower(const ops::Unfold& op) {
  const Value& x = stored(values_[op.input]);
  const NeighboursCall call{
      .columns = count(node().columns), .group = count(op.taps), .step = count(op.stride)};
  return gather_neighbours(kUnfolding, x, call, x.rows / op.stride, {});
}

Value Pass::lower(const ops::DepthwiseConv& op) {
  const Value& x = stored(values_[op.input]);
  return gather_neighbours(kFiltering, x, {.columns = count(x.columns), .group = count(op.taps)},
                           x.rows, {on_device_.vector(op.weight), on_device_.vector(op.bias)});
}

Value Pass::lower(const ops::PoolSequences& op) {
  const Value& x = stored(values_[op.input]);
  return gather_neighbours(op.pooling == Pooling::kMax ? kTakingMaximum : kSummingTerms, x,
                           {.columns = count(x.columns)}, step_.input.sequences.size(),
                           {Range(), Range(), *pooling_terms(op.pooling)});
}

Value Pass::lower(const ops::PoolSquares& op) {
  const Value& x = stored(values_[op.input]);
  const NeighboursCall call{.columns = count(node().columns),
                            .group = count(op.side),
                            .step = count(step_.input.grid.width)};
  return gather_neighbours(op.averages ? kAveragingPatches : kMergingPatches, x, call,
                           x.rows / (op.side * op.side), {});
}

// The first layer halves, and the rest halve and mix by turns.
Value Pass::lower(const ops::Subsample& op) {
  Value x = stored(values_[op.input]);
  x.rows = step_.input.values.size() / x.columns;
  const std::size_t layers = op.layers.size();
  for (std::size_t layer = 0; layer < layers; ++layer) {
    const bool mixes = layer > 0 && layer % 2 == 0;
    const std::size_t depth = layer == 0 ? 1 : op.channels;
    const NeighboursCall call{
        .columns = count(mixes ? x.columns : x.columns / depth / 2 * op.channels),
        .group = count(op.channels),
        .step = count(depth),
        .is_rectified = layer % 2 == 0,
        .is_by_channel = layer + 1 == layers};
    x = gather_neighbours(
        mixes ? kMixing : kHalving, x, call, mixes ? x.rows : divide_up(x.rows, 2),
        {on_device_.vector(op.layers[layer].weight), on_device_.vector(op.layers[layer].bias)});
  }
  return x;
}

}  // namespace sedum::vulkan
