#include "graph/graph.h"

#include "base/portable_math.h"

namespace sedum {

const ops::Linear* Node::matmul() const {
  const auto* head = as<ops::Logits>();
  return head != nullptr ? &head->linear : as<ops::Linear>();
}

std::optional<KvCacheUse> Node::kv_cache_use() const {
  if (const auto* attention = as<ops::Attention>())
    return KvCacheUse{attention->cache, attention->added, attention};
  if (const auto* write = as<ops::WriteKvCache>())
    return KvCacheUse{write->cache, write->added, nullptr};
  return std::nullopt;
}

bool Node::writes_state() const {
  const std::optional<KvCacheUse> use = kv_cache_use();
  return use ? use->added.has_value() : kind() == OpKind::kRecurrent;
}

bool Graph::is_read_only_by_matmuls(NodeId id) const {
  const auto multiplies = [&](NodeId reader) {
    return nodes[reader].kind() == OpKind::kMatmul || nodes[reader].kind() == OpKind::kExperts;
  };
  return !nodes[id].readers.empty() && std::ranges::all_of(nodes[id].readers, multiplies);
}

std::vector<std::optional<std::size_t>> last_uses(const Graph& graph,
                                                  std::span<const NodeIds> reads) {
  std::vector<std::optional<std::size_t>> last(graph.nodes.size());
  for (std::size_t stage = 0; stage < reads.size(); ++stage) {
    for (const NodeId read : reads[stage]) last[read] = stage;
  }
  return last;
}

float RopeTable::magnitude_at(const Coordinates& place) const {
  if (growth == 0) return magnitude;
  const std::size_t periods = place[kSequenceAxis] / growth_period;
  return magnitude * (1 + growth * portable::log(static_cast<float>(1 + periods)));
}

bool ModelGraphs::ignores(std::string_view tensor) const {
  return std::ranges::any_of(ignored, [&](const std::string& name) {
    return name.ends_with('.') ? tensor.starts_with(name) : tensor == name;
  });
}

std::uint64_t ModelGraphs::parameters() const {
  std::uint64_t count = 0;
  for (const WeightSpec& weight : weights) count += std::uint64_t{weight.rows} * weight.columns;
  return count;
}

std::size_t ModelGraphs::default_context() const {
  std::size_t length = context_length;
  for (const RopeTable& table : rope_tables) {
    if (table.short_context != 0) length = std::min(length, table.short_context);
  }
  return length;
}

bool ModelGraphs::uses_long_rope(std::size_t context) const {
  return std::ranges::any_of(rope_tables, [&](const RopeTable& table) {
    return &table.frequencies_for(context) != &table.frequencies;
  });
}

std::size_t ModelGraphs::lossless_length() const {
  std::size_t length = recurrent_states.empty() ? context_length : 0;
  for (const KvCacheSpec& cache : kv_caches) {
    if (cache.window != 0) length = std::min(length, cache.window);
  }
  return length;
}

}  // namespace sedum
