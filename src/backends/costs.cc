#include "backends/costs.h"

#include <algorithm>

#include "backends/recurrent_state.h"

namespace sedum {

Costs graph_costs(const ModelSpec& graph, const Weights& weights) {
  Costs costs{.fixed_state_bytes = RecurrentState(graph).bytes()};
  for (const Node& node :
       std::span(graph.nodes).subspan(graph.embedding ? 0 : graph.encoder_nodes)) {
    if (node.op == Op::kAttention) {
      const std::size_t window = graph.caches[node.index].window;
      (window == 0 ? costs.attention_macs : costs.window_macs) += 2 * node.columns;
      costs.window = std::max(costs.window, window);
    }
    if (!node.multiplies()) continue;
    const Tensor& weight = weights.tensors[*node.weight];
    costs.weight_bytes += weight.bytes();
    (node.op == Op::kHead ? costs.head_macs : costs.body_macs) += weight.rows * weight.columns;
  }
  return costs;
}

}  // namespace sedum
