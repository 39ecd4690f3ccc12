#include "nn/draft_head.h"

namespace sedum {

Value begin_draft_head(Builder& builder, std::size_t model_width) {
  builder.begin_graph("draft head", {});
  const Value zeros = builder.add(ops::FloatInput{}, 2 * model_width);
  return builder.add(ops::InjectRows{zeros.node}, zeros.columns);
}

void set_draft_head_apart(ModelGraphs& model, DraftHeadConfig& head) {
  head.graph = model.graphs.back();
  head.kv_caches = model.kv_caches;
  for (WeightSpec& weight : model.weights) weight.only_drafts = weight.graph == head.graph.index;
  if (model.graphs.size() == 1) return;

  model.graphs.pop_back();
  const std::size_t first = model.kv_caches.size() - head.graph.written_kv_caches.size();
  model.kv_caches.resize(first);
  head.kv_caches.erase(head.kv_caches.begin(),
                       head.kv_caches.begin() + static_cast<std::ptrdiff_t>(first));
  for (std::size_t& cache : head.graph.written_kv_caches) cache -= first;
  for (Node& node : head.graph.nodes) {
    if (auto* attention = std::get_if<ops::Attention>(&node.op)) attention->cache -= first;
  }
}

}  // namespace sedum
