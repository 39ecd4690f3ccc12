#include "backends/cpu/plan.h"

#include <algorithm>

namespace sedum {
namespace {

class Lowering {
 public:
  Lowering(const ModelSpec& graph, const Weights& weights, bool fuse)
      : nodes_(graph.nodes),
        encoder_nodes_(graph.encoder_nodes),
        weights_(weights),
        users_(nodes_.size()),
        taken_(nodes_.size()) {
    // With no users on record, no pattern matches.
    for (NodeId id = 0; id < nodes_.size() && fuse; ++id) {
      for (const NodeId input : nodes_[id].inputs) users_[input].push_back(id);
    }
  }

  std::vector<Stage> stages(Part part) {
    std::vector<Stage> stages;
    const NodeId end = part == Part::kEncoder ? encoder_nodes_ : nodes_.size();
    for (NodeId id = part == Part::kEncoder ? 0 : encoder_nodes_; id < end; ++id) {
      const Node& node = nodes_[id];
      if (taken_[id] || is_prologue(id)) continue;
      if (node.multiplies()) {
        stages.emplace_back(linear_stage(id));
      } else if (node.op == Op::kAttention || node.op == Op::kRemember) {
        AttentionStage stage{id};
        for (const NodeId input : node.inputs) stage.inputs.push_back(prologue(input));
        stages.emplace_back(std::move(stage));
      } else if (node.writes_state()) {
        stages.emplace_back(RecurrentStage{id});
      } else if (node.reads_neighbours()) {
        stages.emplace_back(WindowStage{id});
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
    if (const auto rope = only_user(id, Op::kRope); rope && nodes_[id].op == Op::kNorm) {
      return nodes_[*rope].group == nodes_[id].group && prepares_heads(*rope);
    }
    const auto user = only_user(id, Op::kAttention);
    return user && nodes_[*user].group == nodes_[id].group;
  }

  bool is_prologue(NodeId id) const {
    const Node& node = nodes_[id];
    const auto multiplies = [&](NodeId user) { return nodes_[user].multiplies(); };
    const bool feeds_layers = !users_[id].empty() && std::ranges::all_of(users_[id], multiplies);
    if (node.op == Op::kActivate) return feeds_layers;
    if (node.op != Op::kNorm && node.op != Op::kRope) return false;
    return prepares_heads(id) ||
           (node.op == Op::kNorm && node.group == node.columns && feeds_layers);
  }

  Prologue prologue(NodeId id) const {
    Prologue prologue{id};
    while (is_prologue(prologue.source)) {
      const Node& node = nodes_[prologue.source];
      if (node.op == Op::kRope) prologue.rope = &node;
      if (node.op == Op::kNorm) prologue.norm = &node;
      if (node.op == Op::kActivate) prologue.activation = node.activation;
      prologue.source = node.inputs[0];
    }
    return prologue;
  }

  // Whether two layers on one input also want it prepared in the same way.
  bool are_siblings(const Node& first, const Node& second) const {
    if (first.op != Op::kLinear || second.op != Op::kLinear) return false;
    const Tensor& a = weights_.tensors[*first.weight];
    const Tensor& b = weights_.tensors[*second.weight];
    return input_form(a) == input_form(b) && a.smoothing == b.smoothing && a.hadamard_block == b.hadamard_block;
  }

  // Some of an encoder's values are read by every layer, whose results must not all be held at
  // once.
  bool is_in_later_layer(NodeId first, NodeId second) const {
    return first < encoder_nodes_ &&
           std::ranges::any_of(std::span(nodes_).subspan(first, second - first),
                               &Node::writes_state);
  }

  LinearStage linear_stage(NodeId id) {
    const NodeId input = nodes_[id].inputs[0];
    LinearStage stage{.input = prologue(input), .layers = {id}};
    for (const NodeId user : users_[input]) {
      if (user <= id || taken_[user] || !are_siblings(nodes_[id], nodes_[user])) continue;
      if (is_in_later_layer(id, user)) break;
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
  std::size_t encoder_nodes_;
  const Weights& weights_;
  std::vector<std::vector<NodeId>> users_;
  std::vector<bool> taken_;  // By an earlier stage.
};

struct Traffic {
  std::vector<NodeId> reads;
  std::vector<NodeId> writes;
};

Traffic traffic_of(const Stage& stage, const ModelSpec& graph) {
  if (const auto* linear = std::get_if<LinearStage>(&stage)) {
    Traffic traffic{{linear->input.source}, linear->layers};
    // First, so that the sum is written over the addend while that is in the cache.
    if (linear->addend) traffic.reads.insert(traffic.reads.begin(), *linear->addend);
    if (linear->result) traffic.writes = {*linear->result};
    if (graph.nodes[linear->layers[0]].op == Op::kHead) traffic.writes.clear();
    return traffic;
  }
  if (const auto* attention = std::get_if<AttentionStage>(&stage)) {
    Traffic traffic;
    if (graph.nodes[attention->node].op == Op::kAttention) traffic.writes = {attention->node};
    for (const Prologue& input : attention->inputs) traffic.reads.push_back(input.source);
    return traffic;
  }
  const NodeId node = first_node(stage);
  return {graph.nodes[node].inputs, {node}};
}

// A run is neighbouring stages that are row-wise, and have the same rows.
std::vector<std::size_t> runs_of(const ModelSpec& graph, const std::vector<Stage>& stages, bool fuse) {
  const auto pace = [&](std::size_t index) { return graph.nodes[first_node(stages[index])].pace; };
  std::vector<std::size_t> runs(stages.size());
  for (std::size_t index = 1; index < stages.size(); ++index) {
    const bool goes_on = fuse && is_row_wise(stages[index - 1]) && is_row_wise(stages[index]) &&
                         pace(index - 1) == pace(index);
    runs[index] = runs[index - 1] + (goes_on ? 0 : 1);
  }
  return runs;
}

// Rows are independent of each other, so neighbouring stages need no barrier between them.
void join_row_stages(Plan& plan) {
  std::vector<Stage> joined;
  std::vector<std::size_t> runs;
  for (std::size_t index = 0; index < plan.stages.size(); ++index) {
    Stage& stage = plan.stages[index];
    const bool goes_on = !runs.empty() && runs.back() == plan.run_of[index];
    auto* earlier = goes_on ? std::get_if<RowStage>(&joined.back()) : nullptr;
    if (earlier != nullptr && std::holds_alternative<RowStage>(stage)) {
      earlier->nodes.push_back(first_node(stage));
    } else {
      joined.push_back(std::move(stage));
      runs.push_back(plan.run_of[index]);
    }
  }
  plan.stages = std::move(joined);
  plan.run_of = std::move(runs);
}

bool reads_late(const Stage& stage, const ModelSpec& graph) {
  const Node& node = graph.nodes[first_node(stage)];
  return node.reads_neighbours() ||
         (node.op == Op::kAttention && graph.caches[node.index].is_passing);
}

// Any other stage either stages its inputs before it writes, or writes each element just after
// reading it. So an output can take over the buffer of an input of its shape that dies there.
void assign_buffers(const ModelSpec& graph, Part part, Plan& plan) {
  std::vector<std::size_t> reads_left(graph.nodes.size());
  std::vector<std::size_t> last_run(graph.nodes.size());
  for (std::size_t index = 0; index < plan.stages.size(); ++index) {
    for (const NodeId read : traffic_of(plan.stages[index], graph).reads) {
      ++reads_left[read];
      last_run[read] = plan.run_of[index];
    }
  }

  plan.buffer_of.resize(graph.nodes.size());
  std::vector<std::size_t> unused;  // The most recently freed first.
  const auto release = [&](const std::vector<NodeId>& reads) {
    auto next = unused.begin();
    for (const NodeId read : reads) {
      if (--reads_left[read] == 0) next = unused.insert(next, plan.buffer_of[read]) + 1;
    }
  };
  for (std::size_t index = 0; index < plan.stages.size(); ++index) {
    const Traffic traffic = traffic_of(plan.stages[index], graph);
    const bool is_late = reads_late(plan.stages[index], graph);
    if (!is_late) release(traffic.reads);
    for (const NodeId write : traffic.writes) {
      const bool is_local = part == Part::kEncoder && last_run[write] == plan.run_of[index];
      const BufferShape shape{graph.nodes[write].columns, is_local ? 0 : graph.nodes[write].pace};
      const auto found = std::ranges::find_if(
          unused, [&](std::size_t buffer) { return plan.buffers[buffer] == shape; });
      if (found == unused.end()) {
        plan.buffer_of[write] = plan.buffers.size();
        plan.buffers.push_back(shape);
      } else {
        plan.buffer_of[write] = *found;
        unused.erase(found);
      }
    }
    if (is_late) release(traffic.reads);
  }
}

}  // namespace

InputForm input_form(const Tensor& weight) {
  if (!is_tiled(weight.encoding)) return InputForm::kFloats;
  return uses_hadamard(weight.encoding) ? InputForm::kRotated : InputForm::kScaledGroups;
}

NodeId first_node(const Stage& stage) {
  if (const auto* linear = std::get_if<LinearStage>(&stage)) return linear->layers[0];
  if (const auto* attention = std::get_if<AttentionStage>(&stage)) return attention->node;
  if (const auto* recurrent = std::get_if<RecurrentStage>(&stage)) return recurrent->node;
  if (const auto* window = std::get_if<WindowStage>(&stage)) return window->node;
  return std::get<RowStage>(stage).nodes[0];
}

bool is_row_wise(const Stage& stage) {
  return std::holds_alternative<LinearStage>(stage) || std::holds_alternative<RowStage>(stage);
}

Plan make_plan(const ModelSpec& graph, const Weights& weights, bool fuse, Part part) {
  Plan plan{.part = part, .stages = Lowering(graph, weights, fuse).stages(part)};
  plan.run_of = runs_of(graph, plan.stages, fuse);
  assign_buffers(graph, part, plan);
  join_row_stages(plan);
  for (NodeId id = graph.encoder_nodes; id < graph.nodes.size() && fuse; ++id) {
    if (graph.nodes[id].writes_state()) plan.last_writer = id;
  }
  return plan;
}

}  // namespace sedum
