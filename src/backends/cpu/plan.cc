#include "backends/cpu/plan.h"

#include <algorithm>

namespace sedum {
namespace {

class Lowering {
 public:
  Lowering(const Graph& graph, const Weights& weights, bool fuse)
      : nodes_(graph.nodes), weights_(weights), users_(nodes_.size()), taken_(nodes_.size()) {
    // With no users on record, no pattern matches.
    for (NodeId id = 0; id < nodes_.size() && fuse; ++id) {
      for (const NodeId input : nodes_[id].inputs) users_[input].push_back(id);
    }
  }

  std::vector<Stage> stages() {
    std::vector<Stage> stages;
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      const Node& node = nodes_[id];
      if (taken_[id] || is_prologue(id)) continue;
      if (node.multiplies()) {
        stages.emplace_back(linear_stage(id));
      } else if (node.op == Op::kAttention) {
        AttentionStage stage{id};
        for (const NodeId input : node.inputs) stage.inputs.push_back(prologue(input));
        stages.emplace_back(std::move(stage));
      } else if (node.writes_state()) {
        stages.emplace_back(RecurrentStage{id});
      } else {
        stages.emplace_back(RowStage{{id}});
      }
    }
    return stages;
  }

 private:
  std::optional<NodeId> only_user(NodeId id, Op op) const {
    if (users_[id].size() != 1 || nodes_[users_[id][0]].op != op) return std::nullopt;
    return users_[id][0];
  }

  // Whether the node works on whole heads, and only to make an attention's input.
  bool prepares_heads(NodeId id) const {
    if (const auto rope = only_user(id, Op::kRope); rope && nodes_[id].op == Op::kRmsNorm) {
      return nodes_[*rope].group == nodes_[id].group && prepares_heads(*rope);
    }
    const auto user = only_user(id, Op::kAttention);
    return user && nodes_[*user].group == nodes_[id].group;
  }

  bool is_prologue(NodeId id) const {
    const Node& node = nodes_[id];
    if (node.op != Op::kRmsNorm && node.op != Op::kRope) return false;
    const auto multiplies = [&](NodeId user) { return nodes_[user].multiplies(); };
    return prepares_heads(id) ||
           (node.op == Op::kRmsNorm && node.group == node.columns && !users_[id].empty() &&
            std::ranges::all_of(users_[id], multiplies));
  }

  Prologue prologue(NodeId id) const {
    Prologue prologue{id};
    while (is_prologue(prologue.source)) {
      const Node& node = nodes_[prologue.source];
      (node.op == Op::kRope ? prologue.rope : prologue.norm) = &node;
      prologue.source = node.inputs[0];
    }
    return prologue;
  }

  // Whether two layers on one input also want it prepared in the same way.
  bool are_siblings(const Node& first, const Node& second) const {
    if (first.op != Op::kLinear || second.op != Op::kLinear) return false;
    const Tensor& a = weights_.tensors[*first.weight];
    const Tensor& b = weights_.tensors[*second.weight];
    return input_form(a) == input_form(b) && a.balance == b.balance && a.rotation == b.rotation;
  }

  LinearStage linear_stage(NodeId id) {
    const NodeId input = nodes_[id].inputs[0];
    LinearStage stage{.input = prologue(input), .layers = {id}};
    for (const NodeId user : users_[input]) {
      if (user <= id || taken_[user] || !are_siblings(nodes_[id], nodes_[user])) continue;
      stage.layers.push_back(user);
      taken_[user] = true;
    }

    if (const auto add = only_user(id, Op::kAdd); add && stage.layers.size() == 1) {
      const std::vector<NodeId>& terms = nodes_[*add].inputs;
      if (const NodeId other = terms[0] == id ? terms[1] : terms[0]; other < id) {
        stage.addend = other;
        stage.result = add;
      }
    }
    if (const auto gate = only_user(id, Op::kActivate); gate && stage.layers.size() == 2) {
      const auto product = only_user(*gate, Op::kMultiply);
      if (product && product == only_user(stage.layers[1], Op::kMultiply)) {
        stage.gate = nodes_[*gate].activation;
        stage.result = product;
        taken_[*gate] = true;
      }
    }
    if (stage.result) taken_[*stage.result] = true;
    return stage;
  }

  const std::vector<Node>& nodes_;
  const Weights& weights_;
  std::vector<std::vector<NodeId>> users_;
  std::vector<bool> taken_;  // By an earlier stage.
};

struct Traffic {
  std::vector<NodeId> reads;
  std::vector<NodeId> writes;
};

Traffic traffic_of(const Stage& stage, const Graph& graph) {
  if (const auto* linear = std::get_if<LinearStage>(&stage)) {
    Traffic traffic{{linear->input.source}, linear->layers};
    // First, so that the sum is written over the addend while that is in the cache.
    if (linear->addend) traffic.reads.insert(traffic.reads.begin(), *linear->addend);
    if (linear->result) traffic.writes = {*linear->result};
    if (graph.nodes[linear->layers[0]].op == Op::kHead) traffic.writes.clear();
    return traffic;
  }
  if (const auto* attention = std::get_if<AttentionStage>(&stage)) {
    Traffic traffic{.writes = {attention->node}};
    for (const Prologue& input : attention->inputs) traffic.reads.push_back(input.source);
    return traffic;
  }
  const NodeId node = first_node(stage);
  return {graph.nodes[node].inputs, {node}};
}

// Rows are independent of each other, so neighbouring stages need no barrier between them.
std::vector<Stage> with_row_stages_joined(std::vector<Stage> stages) {
  std::vector<Stage> joined;
  for (Stage& stage : stages) {
    auto* earlier = joined.empty() ? nullptr : std::get_if<RowStage>(&joined.back());
    if (earlier != nullptr && std::holds_alternative<RowStage>(stage)) {
      earlier->nodes.push_back(first_node(stage));
    } else {
      joined.push_back(std::move(stage));
    }
  }
  return joined;
}

// Every stage either stages its inputs before it writes, or writes each element just after reading
// it. So an output can take over the buffer of an input of the same width that dies there.
void assign_buffers(const Graph& graph, Plan& plan) {
  std::vector<std::size_t> reads_left(graph.nodes.size());
  for (const Stage& stage : plan.stages) {
    for (const NodeId read : traffic_of(stage, graph).reads) ++reads_left[read];
  }

  plan.buffer_of.resize(graph.nodes.size());
  std::vector<std::size_t> unused;  // The most recently freed first.
  for (const Stage& stage : plan.stages) {
    const Traffic traffic = traffic_of(stage, graph);
    auto next = unused.begin();
    for (const NodeId read : traffic.reads) {
      if (--reads_left[read] == 0) next = unused.insert(next, plan.buffer_of[read]) + 1;
    }
    for (const NodeId write : traffic.writes) {
      const std::size_t columns = graph.nodes[write].columns;
      const auto found = std::ranges::find_if(
          unused, [&](std::size_t buffer) { return plan.buffer_columns[buffer] == columns; });
      if (found == unused.end()) {
        plan.buffer_of[write] = plan.buffer_columns.size();
        plan.buffer_columns.push_back(columns);
      } else {
        plan.buffer_of[write] = *found;
        unused.erase(found);
      }
    }
  }
}

}  // namespace

InputForm input_form(const Tensor& weight) {
  if (!is_tiled(weight.encoding)) return InputForm::kFloats;
  return is_rotated(weight.encoding) ? InputForm::kRotated : InputForm::kScaledGroups;
}

NodeId first_node(const Stage& stage) {
  if (const auto* linear = std::get_if<LinearStage>(&stage)) return linear->layers[0];
  if (const auto* attention = std::get_if<AttentionStage>(&stage)) return attention->node;
  if (const auto* recurrent = std::get_if<RecurrentStage>(&stage)) return recurrent->node;
  return std::get<RowStage>(stage).nodes[0];
}

Plan make_plan(const Graph& graph, const Weights& weights, bool fuse) {
  Plan plan{.stages = Lowering(graph, weights, fuse).stages()};
  assign_buffers(graph, plan);
  if (!fuse) return plan;
  plan.stages = with_row_stages_joined(std::move(plan.stages));
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    if (graph.nodes[id].writes_state()) plan.last_writer = id;
  }
  return plan;
}

}  // namespace sedum
