// Nodes that run alone, a row at a time.
#include "backends/cpu/stages.h"
#include "quant/decode.h"

namespace sedum {

void run_stage(const RowStage& stage, Pass& pass) {
  const Node& node = pass.graph.nodes[stage.node];
  const Kernels& kernels = pass.kernels;
  pass.each_row([&](std::size_t row, const WorkerScratch& /*scratch*/) {
    const auto input = [&](std::size_t index) { return pass.buffer(node.inputs[index]).row(row); };
    float* out = pass.buffer(stage.node).row(row);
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
      case Op::kSilu:
        return kernels.silu(input(0), nullptr, node.columns, out);
      case Op::kLinear:
      case Op::kAttention:
      case Op::kHead:
        return;  // These have stages of their own.
    }
  });
}

}  // namespace sedum
