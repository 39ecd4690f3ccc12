// Nodes that no heavy operation took in. Each row goes through all of them while it is in the
// cache.
#include <cstring>

#include "backends/cpu/stages.h"
#include "quant/decode.h"

namespace sedum {
namespace {

void run_on_row(NodeId id, std::size_t row, const Pass& pass) {
  const Node& node = pass.graph.nodes[id];
  const Kernels& kernels = pass.kernels;
  const auto input = [&](std::size_t index) { return pass.buffer(node.inputs[index]).row(row); };
  float* out = pass.buffer(id).row(row);
  switch (node.op) {
    case Op::kEmbed:
      return restore_row(pass.weights.tensors[*node.weight], pass.step.tokens[row], out);
    case Op::kRmsNorm:
      for (std::size_t start = 0; start < node.columns; start += node.group) {
        pass.normalise(node, input(0) + start, out + start);
      }
      return;
    case Op::kRope:
      for (std::size_t start = 0; start < node.columns; start += node.group) {
        pass.turn(node, row, input(0) + start, out + start);
      }
      return;
    case Op::kAdd:
      return kernels.add(input(0), input(1), node.columns, out);
    case Op::kMultiply:
      return kernels.scale(input(0), 1, input(1), node.columns, out);
    case Op::kScale:
      return kernels.scale(input(0), node.weight ? *pass.weights.vector(node.weight) : node.scale,
                           nullptr, node.columns, out);
    case Op::kSlice:
      std::memmove(out, input(0) + node.index, node.columns * sizeof(float));
      return;
    case Op::kActivate:
      return kernels.activate(*node.activation, input(0), nullptr, node.columns, out);
    case Op::kLinear:
    case Op::kAttention:
    case Op::kConvolve:
    case Op::kDeltaRule:
    case Op::kHead:
      return;  // These have stages of their own.
  }
}

}  // namespace

void run_stage(const RowStage& stage, Pass& pass) {
  pass.each_row([&](std::size_t row, const WorkerScratch& /*scratch*/) {
    for (const NodeId id : stage.nodes) run_on_row(id, row, pass);
  });
}

}  // namespace sedum
