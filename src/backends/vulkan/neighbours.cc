// Nodes that read other rows than their own, apart from attention.
#include "backends/vulkan/pass.h"

namespace sedum::vulkan {

Value Pass::convolve(const Node& node) {
  const auto given = [&](std::size_t index) {
    return index < node.inputs.size() ? live(stored(input(node, index))) : Range();
  };
  const ConvolveCall call{.columns = count(node.columns),
                          .stride = count(node.columns),
                          .taps = count(weights_.tensors[*node.weight].rows),
                          .activation = activation_code(node.activation)};
  const std::array inputs = {given(0), given(1), given(2)};
  Value result = fresh(rows_.size(), node.columns);
  script_.add(Dispatch{.kernel = {Shader::kConvolve},
                       .call = words_of(call),
                       .bindings = {live_places(), inputs[0], inputs[1], inputs[2],
                                    on_device_.vector(node.weight), on_device_.vector(node.bias),
                                    fixture_.states.recurrence(node.index), live(result)},
                       .outputs = 6,
                       .groups = {divide_up(node.columns, kColumnThreads), rows_.size(), 1}});
  return result;
}

Value Pass::delta_rule(const Node& node) {
  const DeltaHeads& heads = node.delta;
  const Value& packed = stored(input(node, 0));
  const Value& decays = stored(input(node, 1));
  const Value& strengths = stored(input(node, 2));
  const DeltaCall call{.key_heads = count(heads.key_heads),
                       .value_heads = count(heads.value_heads),
                       .value_dim = count(heads.value_dim),
                       .is_interleaved = heads.interleaved,
                       .packed_stride = count(packed.stride),
                       .gate_stride = count(decays.stride),
                       .epsilon = node.epsilon};
  Value result = fresh(rows_.size(), node.columns);
  script_.add(Dispatch{
      .kernel = {Shader::kDeltaRule, {count(heads.key_dim / 4)}},
      .call = words_of(call),
      .bindings = {live_places(), live(packed), live(decays), live(strengths),
                   on_device_.vector(node.weight), on_device_.vector(node.bias),
                   fixture_.states.recurrence(node.index), live(result)},
      .outputs = 6,
      .groups = {divide_up(node.columns, kColumnThreads), places_.back().first_row + 1, 1}});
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
  script_.add(Dispatch{.kernel = {Shader::kNeighbours, {count(operation)}},
                       .call = words_of(call),
                       .bindings = {live(x), more[0], more[1], more[2], live(result)},
                       .outputs = 4,
                       .groups = {divide_up(call.columns, kColumnThreads), rows, 1}});
  return result;
}

Value Pass::from_neighbours(const Node& node) {
  const Value& x = stored(input(node, 0));
  NeighboursCall call{.columns = count(node.columns), .group = count(node.group)};
  if (node.op == Op::kUnfold) {
    call.step = count(node.index);
    return gather_neighbours(kUnfolding, x, call, x.rows / node.index, {});
  }
  if (node.op == Op::kFilter) {
    return gather_neighbours(kFiltering, x, call, x.rows,
                             {on_device_.vector(node.weight), on_device_.vector(node.bias)});
  }
  if (node.op == Op::kPoolTexts) {
    const bool takes_maximum = graph_.embedding->pooling == Pooling::kMax;
    return gather_neighbours(takes_maximum ? kTakingMaximum : kSummingTerms, x, call,
                             step_.texts.size(), {Range(), Range(), *pooling_terms()});
  }
  call.step = count(step_.grid.width);
  return gather_neighbours(node.op == Op::kMergePatches ? kMergingPatches : kAveragingPatches, x,
                           call, x.rows / (node.group * node.group), {});
}

// The first layer halves, and the rest halve and mix by turns.
Value Pass::subsample(const Node& node) {
  Value x = stored(input(node, 0));
  x.rows = step_.frames.size() / x.columns;
  const std::size_t layers = node.stack.size() / 2;
  for (std::size_t layer = 0; layer < layers; ++layer) {
    const bool mixes = layer > 0 && layer % 2 == 0;
    const std::size_t depth = layer == 0 ? 1 : node.group;
    const NeighboursCall call{
        .columns = count(mixes ? x.columns : x.columns / depth / 2 * node.group),
        .group = count(node.group),
        .step = count(depth),
        .is_rectified = layer % 2 == 0,
        .is_by_channel = layer + 1 == layers};
    x = gather_neighbours(
        mixes ? kMixing : kHalving, x, call, mixes ? x.rows : divide_up(x.rows, 2),
        {on_device_.vector(node.stack[2 * layer]), on_device_.vector(node.stack[2 * layer + 1])});
  }
  return x;
}

}  // namespace sedum::vulkan
