// Convolutions and delta rules. Their rows depend on each other, so they are shared out by columns.
#include "backends/cpu/stages.h"

namespace sedum {
namespace {

constexpr std::size_t kConvolvedColumns = 512;  // For each item.

const float* carried_into(const Node& node, const Pass& pass) {
  const RecurrentState& state = pass.state().recurrences;
  return pass.step.continues ? state.after(node.index) : state.before(node.index);
}

void convolve_columns(const Node& node, const Buffer& out, std::size_t start, const Pass& pass,
                      const WorkerScratch& scratch) {
  const RecurrentState& state = pass.state().recurrences;
  const bool gated = node.inputs.size() > 1;
  const float* bias = pass.weights.vector(node.bias);
  ConvolutionRow work{.size = std::min(kConvolvedColumns, node.columns - start),
                      .taps = pass.weights.tensors[*node.weight].rows,
                      .stride = node.columns,
                      .weights = pass.weights.vector(node.weight) + start,
                      .bias = bias == nullptr ? nullptr : bias + start,
                      .history = carried_into(node, pass) + start,
                      .new_history = state.after(node.index) + start,
                      .out = scratch.row};
  for (std::size_t row = 0; row < pass.end_row(); ++row) {
    const auto input = [&](std::size_t index) {
      return pass.buffer(node.inputs[index]).row(row) + start;
    };
    work.values = input(0);
    work.factors = gated ? input(1) : nullptr;
    pass.kernels.convolve(work);
    work.history = work.new_history;

    const float* after = gated ? input(2) : nullptr;
    if (node.activation) {
      pass.kernels.activate(*node.activation, work.out, after, work.size, out.row(row) + start);
    } else {
      pass.kernels.scale(work.out, 1, after, work.size, out.row(row) + start);
    }
  }
}

void apply_delta_rule(const Node& node, const Buffer& out, std::size_t head, const Pass& pass,
                      const WorkerScratch& scratch) {
  const DeltaHeads& heads = node.delta;
  const Buffer& packed = pass.buffer(node.inputs[0]);
  const Buffer queries{packed.data + heads.key_head_of(head) * heads.key_dim, packed.stride};
  const Buffer keys{queries.data + heads.keys_width(), packed.stride};
  const auto inverse_length = [&](const float* values) {
    return 1 / std::sqrt(pass.kernels.sum_squares(values, heads.key_dim) + node.epsilon);
  };
  for (std::size_t row = 0; row < pass.end_row(); ++row) {
    const float gate =
        pass.buffer(node.inputs[1]).row(row)[head] + pass.weights.vector(node.bias)[head];
    const float softplus = gate > 20 ? gate : std::log1p(std::exp(gate));
    const float exponent = pass.weights.vector(node.weight)[head] * softplus;
    scratch.delta_gates[row] = {
        .query_scale =
            inverse_length(queries.row(row)) / std::sqrt(static_cast<float>(heads.key_dim)),
        .key_scale = inverse_length(keys.row(row)),
        // A decay that is all but zero would only make subnormal numbers, which are slow.
        .decay = exponent < -40 ? 0 : std::exp(exponent),
        .strength = 1 / (1 + std::exp(-pass.buffer(node.inputs[2]).row(row)[head]))};
  }

  const RecurrentState& state = pass.state().recurrences;
  const std::size_t column = head * heads.value_dim;
  pass.kernels.delta_rule({.rows = pass.end_row(),
                           .key_dim = heads.key_dim,
                           .value_dim = heads.value_dim,
                           .queries = queries.data,
                           .keys = keys.data,
                           .values = packed.data + 2 * heads.keys_width() + column,
                           .stride = packed.stride,
                           .gates = scratch.delta_gates,
                           .state = carried_into(node, pass) + column * heads.key_dim,
                           .new_state = state.after(node.index) + column * heads.key_dim,
                           .out = out.data + column,
                           .out_stride = out.stride});
}

}  // namespace

void run_stage(const RecurrentStage& stage, Pass& pass) {
  const Node& node = pass.graph.nodes[stage.node];
  const Buffer& out = pass.buffer(stage.node);
  if (node.op == Op::kConvolve) {
    pass.pool.for_each(
        divide_up(node.columns, kConvolvedColumns), [&](std::size_t item, std::size_t worker) {
          convolve_columns(node, out, item * kConvolvedColumns, pass, pass.space.workers[worker]);
        });
  } else {
    pass.pool.for_each(node.delta.value_heads, [&](std::size_t head, std::size_t worker) {
      apply_delta_rule(node, out, head, pass, pass.space.workers[worker]);
    });
  }
  if (pass.plan.last_writer == stage.node) pass.keep_only_wanted_rows();
}

}  // namespace sedum
