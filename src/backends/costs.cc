#include "backends/costs.h"

namespace sedum {

Costs graph_costs(const Graph& graph, const Weights& weights) {
  Costs costs;
  for (const Node& node : graph.nodes) {
    if (node.op == Op::kAttention) costs.attention_macs += 2 * node.columns;
    if (node.op != Op::kLinear && node.op != Op::kHead) continue;
    const Tensor& weight = weights.tensors[*node.weight];
    costs.weight_bytes += weight.bytes();
    (node.op == Op::kHead ? costs.head_macs : costs.body_macs) += weight.rows * weight.columns;
  }
  return costs;
}

}  // namespace sedum
