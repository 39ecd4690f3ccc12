// What a token costs, for reports of speed and for planning memory.
#include <algorithm>

#include "backends/backend.h"
#include "backends/recurrent_state.h"

namespace sedum {

std::uint64_t multiply_adds(const Node& node, const Weights& weights) {
  const auto size_of = [&](WeightId id) {
    return std::uint64_t{weights.tensors[id].rows} * weights.tensors[id].columns;
  };
  if (const auto* experts = node.as<ops::Experts>())
    return 3 * size_of(experts->gate) / experts->routing.experts * experts->routing.chosen;
  return node.matmul() == nullptr ? 0 : size_of(node.matmul()->weight);
}

Costs graph_costs(const ModelGraphs& model, const Weights& weights) {
  Costs costs{.fixed_state_bytes = RecurrentState(model).bytes()};
  const Graph& graph = model.graphs.back();
  if (!graph.input.takes_tokens()) return costs;
  for (const Node& node : graph.nodes) {
    if (const auto* attention = node.as<ops::Attention>()) {
      const std::size_t window = model.kv_caches[attention->cache].window;
      (window == 0 ? costs.attention_macs : costs.window_macs) += 2 * node.columns;
      costs.window = std::max(costs.window, window);
    } else if (const ops::Linear* layer = node.matmul()) {
      costs.weight_bytes += weights.tensors[layer->weight].bytes();
      (node.is<ops::Logits>() ? costs.head_macs : costs.body_macs) += multiply_adds(node, weights);
    } else if (const auto* experts = node.as<ops::Experts>()) {
      for (const WeightId id : experts->matrices()) {
        const Tensor one = weights.tensors[id].of_stack(0, experts->routing.experts);
        costs.weight_bytes += one.bytes() * experts->routing.chosen;
      }
      costs.body_macs += multiply_adds(node, weights);
    }
  }
  return costs;
}

}  // namespace sedum
