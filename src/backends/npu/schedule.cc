#include "backends/npu/schedule.h"

namespace sedum::npu {
namespace {

StageKind kind_of(const Node& node) {
  if (node.kind() == OpKind::kAttention) return StageKind::kAttention;
  return HostOps::has(node.op) ? StageKind::kGather : StageKind::kSegment;
}

// Those that it needs for its result, or else only for the state that it writes.
NodeIds needed_inputs(const Node& node, bool is_wanted) {
  if (is_wanted) return node.inputs;
  if (const auto use = node.kv_cache_use(); use && use->added)
    return {use->added->keys, use->added->values};
  if (const auto* conv = node.as<ops::CausalConv>())
    return conv->gates ? NodeIds{conv->input, conv->gates->before} : NodeIds{conv->input};
  return {};
}

// Row-wise nodes gather in an open segment for each count of rows, until a node needs one of them
// to be whole.
std::vector<Stage> cut_into_stages(const Graph& graph, const std::vector<NodeId>& ids) {
  std::vector<Stage> stages;
  std::vector<Stage> open;
  const auto is_open = [&](NodeId id) {
    return std::ranges::any_of(
        open, [&](const Stage& stage) { return std::ranges::binary_search(stage.nodes, id); });
  };
  for (const NodeId id : ids) {
    const Node& node = graph.nodes[id];
    const StageKind kind = kind_of(node);
    const bool needs_whole = kind != StageKind::kSegment || node.reads_other_rows();
    if (needs_whole && std::ranges::any_of(node.inputs, is_open)) {
      stages.insert(stages.end(), open.begin(), open.end());
      open.clear();
    }
    if (kind != StageKind::kSegment) {
      stages.push_back({kind, {id}});
      continue;
    }
    const auto alike = std::ranges::find_if(open, [&](const Stage& stage) {
      const Node& other = graph.nodes[stage.nodes[0]];
      return other.row_multiplier == node.row_multiplier && other.is_pooled == node.is_pooled;
    });
    (alike == open.end() ? open.emplace_back(Stage{kind}) : *alike).nodes.push_back(id);
  }
  stages.insert(stages.end(), open.begin(), open.end());
  return stages;
}

}  // namespace

Result<Schedule> schedule_of(const ModelGraphs& model, const Graph& graph) {
  SEDUM_TRY(check_none_declined<DeclinedOps>(model, graph));
  const bool gives_result = graph.result && !graph.is_decoder();
  std::vector<bool> is_wanted(graph.nodes.size());
  if (gives_result) is_wanted[*graph.result] = true;
  NodeIds ids;
  for (NodeId id = graph.nodes.size(); id-- > 0;) {
    const Node& node = graph.nodes[id];
    if (is_wanted[id] || node.writes_state()) ids.push_back(id);
    for (const NodeId input : needed_inputs(node, is_wanted[id])) is_wanted[input] = true;
  }
  std::ranges::reverse(ids);

  std::vector<Stage> stages = cut_into_stages(graph, ids);
  std::vector<NodeIds> reads;
  for (const Stage& stage : stages) {
    NodeIds& own = reads.emplace_back();
    for (const NodeId id : stage.nodes)
      std::ranges::copy(needed_inputs(graph.nodes[id], is_wanted[id]), std::back_inserter(own));
  }
  if (gives_result) reads.push_back({*graph.result});
  return Schedule{graph, std::move(stages), last_uses(graph, reads)};
}

// Larger blocks read the weights less often, and smaller ones waste less on padding.
std::size_t block_rows(const Graph& graph, NodeId node) {
  if (graph.nodes[node].is_pooled) return kBlockRows / 8;
  const bool is_long = graph.input.fixed_attention_rows >= 8 * kBlockRows;
  return is_long ? 2 * kBlockRows : kBlockRows;
}

}  // namespace sedum::npu
