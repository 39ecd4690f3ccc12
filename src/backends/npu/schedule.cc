#include "backends/npu/schedule.h"

namespace sedum::npu {
namespace {

StageKind kind_of(const Node& node) {
  if (node.op == Op::kAttention || node.op == Op::kRemember) return StageKind::kAttention;
  const bool moves = node.op == Op::kOverlay || node.op == Op::kUnfold || node.op == Op::kSlice ||
                     node.op == Op::kFeatures;
  return node.inputs.empty() || moves || node.pools() ? StageKind::kGather : StageKind::kSegment;
}

// Those that it needs for its result, or else only for the state that it writes.
std::span<const NodeId> needed_inputs(const Node& node, bool is_wanted) {
  const std::span<const NodeId> all = node.inputs;
  if (is_wanted) return all;
  if (!node.writes_state()) return {};
  return node.op == Op::kAttention ? all.subspan(1, 2)
                                   : all.first(std::min<std::size_t>(all.size(), 2));
}

// Row-wise nodes gather in an open segment for each count of rows, until a node needs one of them
// to be whole.
std::vector<Stage> cut_into_stages(const ModelSpec& graph, const std::vector<NodeId>& ids) {
  std::vector<Stage> stages;
  std::vector<Stage> open;
  const auto is_open = [&](NodeId id) {
    return std::ranges::any_of(
        open, [&](const Stage& stage) { return std::ranges::binary_search(stage.nodes, id); });
  };
  for (const NodeId id : ids) {
    const Node& node = graph.nodes[id];
    const StageKind kind = kind_of(node);
    const bool needs_whole = kind != StageKind::kSegment || node.reads_neighbours();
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
      return other.pace == node.pace && other.is_pooled == node.is_pooled;
    });
    (alike == open.end() ? open.emplace_back(Stage{kind}) : *alike).nodes.push_back(id);
  }
  stages.insert(stages.end(), open.begin(), open.end());
  return stages;
}

}  // namespace

Result<Schedule> schedule_of(const ModelSpec& graph, Work work) {
  const bool encodes = work == Work::kEncode;
  const NodeId first = encodes ? 0 : graph.encoder_nodes;
  const NodeId end = encodes ? graph.encoder_nodes : graph.nodes.size();
  const bool has_result = encodes && !graph.nodes[end - 1].writes_state();
  std::vector<bool> is_wanted(end);
  is_wanted[end - 1] = has_result;
  std::vector<NodeId> ids;
  for (NodeId id = end; id-- > first;) {
    const Node& node = graph.nodes[id];
    if (node.op == Op::kDeltaRule) {
      return fail(ErrorKind::kUnsupported,
                  "the delta rule goes a token at a time, and has no good fixed-shape form");
    }
    if (is_wanted[id] || node.writes_state()) ids.push_back(id);
    for (const NodeId input : needed_inputs(node, is_wanted[id])) is_wanted[input] = true;
  }
  std::ranges::reverse(ids);

  Schedule schedule{cut_into_stages(graph, ids)};
  schedule.last_use.resize(end);
  for (std::size_t index = 0; index < schedule.stages.size(); ++index) {
    for (const NodeId id : schedule.stages[index].nodes) {
      for (const NodeId input : needed_inputs(graph.nodes[id], is_wanted[id]))
        schedule.last_use[input] = index;
    }
  }
  if (has_result) schedule.last_use[end - 1] = schedule.stages.size();
  return schedule;
}

std::size_t fixed_rows(const ModelSpec& graph) {
  if (graph.hearing) return graph.hearing->is_padded ? graph.hearing->most_rows : 0;
  return graph.sight ? graph.sight->grid.size() : 0;
}

// Larger blocks read the weights less often, and smaller ones waste less on padding.
std::size_t block_rows(const ModelSpec& graph, NodeId node) {
  if (graph.nodes[node].is_pooled) return kBlockRows / 8;
  const bool is_long = node < graph.encoder_nodes && fixed_rows(graph) >= 8 * kBlockRows;
  return is_long ? 2 * kBlockRows : kBlockRows;
}

}  // namespace sedum::npu
