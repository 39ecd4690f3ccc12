#include "backends/cpu/plan.h"

#include <algorithm>

namespace sedum {
namespace {

class Lowering {
 public:
  Lowering(const Graph& graph, const Weights& weights, bool fuse)
      : graph_(graph), nodes_(graph.nodes), weights_(weights), fuse_(fuse), taken_(nodes_.size()) {}

  std::vector<Stage> stages() {
    std::vector<Stage> stages;
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      if (!taken_[id] && !is_prologue(id)) stages.push_back(stage_for(id));
    }
    return stages;
  }

 private:
  Stage stage_for(NodeId id) {
    switch (nodes_[id].kind()) {
      case OpKind::kMatmul:
        return linear_stage(id);
      case OpKind::kExperts:
        return ExpertStage{id, prologue(nodes_[id].as<ops::Experts>()->input)};
      case OpKind::kAttention:
        return attention_stage(id);
      case OpKind::kRecurrent:
        return RecurrentStage{id};
      case OpKind::kNeighbours:
      case OpKind::kPooling:
        return NeighbourStage{id};
      case OpKind::kRowWise:
        break;
    }
    return RowStage{{id}};
  }

  // Whether a norm or a RoPE over heads of this size serves only to make an attention's input.
  bool prepares_heads(NodeId id, std::size_t head_dim) const {
    const std::optional<NodeId> rope = graph_.only_reader<ops::Rope>(id);
    if (rope && nodes_[id].is<ops::Norm>())
      return nodes_[*rope].as<ops::Rope>()->head_dim == head_dim && prepares_heads(*rope, head_dim);
    const std::optional<NodeId> reader = graph_.only_reader<ops::Attention>(id);
    if (!reader) return false;
    const ops::Attention& attention = *nodes_[*reader].as<ops::Attention>();
    return !attention.relative && attention.head_dim == head_dim;
  }

  bool is_prologue(NodeId id) const {
    const Node& node = nodes_[id];
    if (!fuse_ || (graph_.is_decoder() && std::ranges::count(graph_.hidden_states, id) > 0))
      return false;
    if (const auto* rope = node.as<ops::Rope>()) return prepares_heads(id, rope->head_dim);
    if (const auto* norm = node.as<ops::Norm>()) {
      return prepares_heads(id, norm->group) ||
             (norm->group == node.columns && graph_.is_read_only_by_matmuls(id));
    }
    return node.is<ops::Activate>() && graph_.is_read_only_by_matmuls(id);
  }

  Prologue prologue(NodeId id) const {
    Prologue prologue{id};
    while (is_prologue(prologue.source)) {
      const Node& node = nodes_[prologue.source];
      if (node.is<ops::Rope>()) prologue.rope = node.as<ops::Rope>();
      if (node.is<ops::Norm>()) prologue.norm = node.as<ops::Norm>();
      if (node.is<ops::Activate>()) prologue.activation = node.as<ops::Activate>()->activation;
      prologue.source = node.inputs[0];
    }
    return prologue;
  }

  AttentionStage attention_stage(NodeId id) const {
    AttentionStage stage{id, *nodes_[id].kv_cache_use()};
    if (stage.use.attention != nullptr) stage.queries = prologue(stage.use.attention->queries);
    if (stage.use.added) {
      stage.keys = prologue(stage.use.added->keys);
      stage.values = prologue(stage.use.added->values);
    }
    return stage;
  }

  // Whether two layers on one input also want it prepared in the same way.
  bool are_siblings(const Node& first, const Node& second) const {
    if (!first.is<ops::Linear>() || !second.is<ops::Linear>()) return false;
    return take_input_alike(weights_.tensors[first.matmul()->weight],
                            weights_.tensors[second.matmul()->weight]);
  }

  // Some of an encoder's values are read by every layer, whose results must not all be held at
  // once.
  bool is_in_later_layer(NodeId first, NodeId second) const {
    return !graph_.is_decoder() &&
           std::ranges::any_of(std::span(nodes_).subspan(first, second - first),
                               &Node::writes_state);
  }

  LinearStage linear_stage(NodeId id) {
    const NodeId input = nodes_[id].matmul()->input;
    LinearStage stage{.input = prologue(input), .layers = {id}};
    if (!fuse_) return stage;
    for (const NodeId reader : nodes_[input].readers) {
      if (reader <= id || taken_[reader] || !are_siblings(nodes_[id], nodes_[reader])) continue;
      if (is_in_later_layer(id, reader)) break;
      stage.layers.push_back(reader);
      taken_[reader] = true;
    }

    if (const auto add = graph_.only_reader<ops::Add>(id); add && stage.layers.size() == 1) {
      const ops::Add& sum = *nodes_[*add].as<ops::Add>();
      if (const NodeId other = sum.left == id ? sum.right : sum.left; other < id) {
        stage.addend = other;
        stage.result = add;
      }
    }
    if (const auto gate = graph_.only_reader<ops::Activate>(id); gate && stage.layers.size() == 2) {
      const auto product = graph_.only_reader<ops::Multiply>(*gate);
      if (product && product == graph_.only_reader<ops::Multiply>(stage.layers[1])) {
        stage.gate = nodes_[*gate].as<ops::Activate>()->activation;
        stage.result = product;
        taken_[*gate] = true;
      }
    }
    if (stage.result) taken_[*stage.result] = true;
    return stage;
  }

  const Graph& graph_;
  const std::vector<Node>& nodes_;
  const Weights& weights_;
  bool fuse_;
  std::vector<bool> taken_;  // By an earlier stage.
};

NodeIds reads_of(const Stage& stage, const Graph& graph) {
  if (const auto* linear = std::get_if<LinearStage>(&stage)) {
    // The addend comes first, so that the sum is written over it while that is in the cache.
    if (linear->addend) return {*linear->addend, linear->input.source};
    return {linear->input.source};
  }
  if (const auto* experts = std::get_if<ExpertStage>(&stage))
    return {experts->input.source, graph.nodes[experts->node].as<ops::Experts>()->router_logits};
  const auto* fused = std::get_if<AttentionStage>(&stage);
  if (fused == nullptr) return graph.nodes[first_node(stage)].inputs;
  NodeIds reads;
  const ops::Attention* attention = fused->use.attention;
  if (attention != nullptr) reads.push_back(fused->queries.source);
  if (fused->use.added) reads.insert(reads.end(), {fused->keys.source, fused->values.source});
  if (attention != nullptr && attention->relative)
    reads.insert(reads.end(), {attention->relative->queries, attention->relative->keys});
  return reads;
}

NodeIds writes_of(const Stage& stage, const Graph& graph) {
  const NodeId first = first_node(stage);
  if (graph.nodes[first].is<ops::Logits>() || graph.nodes[first].is<ops::WriteKvCache>()) return {};
  const auto* linear = std::get_if<LinearStage>(&stage);
  if (linear == nullptr) return {first};
  return linear->result ? NodeIds{*linear->result} : linear->layers;
}

// A run is neighbouring stages that are row-wise, and have the same rows.
std::vector<std::size_t> runs_of(const Graph& graph, const std::vector<Stage>& stages, bool fuse) {
  const auto rows = [&](std::size_t index) {
    return graph.nodes[first_node(stages[index])].row_multiplier;
  };
  std::vector<std::size_t> runs(stages.size());
  for (std::size_t index = 1; index < stages.size(); ++index) {
    const bool goes_on = fuse && is_row_wise(stages[index - 1]) && is_row_wise(stages[index]) &&
                         rows(index - 1) == rows(index);
    runs[index] = runs[index - 1] + (goes_on ? 0 : 1);
  }
  return runs;
}

// A hidden state is copied out after its stage, by when a later node there may have overwritten it.
bool ends_layer(const RowStage& stage, const Graph& graph) {
  return graph.is_decoder() && std::ranges::count(graph.hidden_states, stage.nodes.back()) > 0;
}

// Rows are independent of each other, so neighbouring stages need no barrier between them.
void join_row_stages(Plan& plan) {
  std::vector<Stage> joined;
  std::vector<std::size_t> runs;
  for (std::size_t index = 0; index < plan.stages.size(); ++index) {
    Stage& stage = plan.stages[index];
    const bool goes_on = !runs.empty() && runs.back() == plan.run_of[index];
    auto* earlier = goes_on ? std::get_if<RowStage>(&joined.back()) : nullptr;
    if (earlier != nullptr && std::holds_alternative<RowStage>(stage) &&
        !ends_layer(*earlier, *plan.graph)) {
      earlier->nodes.push_back(first_node(stage));
    } else {
      joined.push_back(std::move(stage));
      runs.push_back(plan.run_of[index]);
    }
  }
  plan.stages = std::move(joined);
  plan.run_of = std::move(runs);
}

// Whether it may still read an input after it has begun to write its output.
bool reads_late(const Stage& stage, const Graph& graph) {
  const Node& node = graph.nodes[first_node(stage)];
  const bool is_transient = !graph.is_decoder() && graph.written_kv_caches.empty();
  return node.reads_other_rows() || (node.is<ops::Attention>() && is_transient);
}

// Any other stage either stages its inputs before it writes, or writes each element just after
// reading it. So an output can take over the buffer of an input of its shape that dies there.
void assign_buffers(const Graph& graph, Plan& plan) {
  std::vector<NodeIds> reads;
  reads.reserve(plan.stages.size());
  for (const Stage& stage : plan.stages) reads.push_back(reads_of(stage, graph));
  std::vector<std::optional<std::size_t>> last_use = last_uses(graph, reads);

  plan.buffer_of.resize(graph.nodes.size());
  std::vector<std::size_t> unused;  // The most recently freed first.
  const auto release_inputs = [&](std::size_t stage) {
    auto next = unused.begin();
    for (const NodeId read : reads[stage]) {
      if (last_use[read] != stage) continue;
      next = unused.insert(next, plan.buffer_of[read]) + 1;
      last_use[read].reset();  // A stage may read one value twice.
    }
  };
  for (std::size_t index = 0; index < plan.stages.size(); ++index) {
    const bool is_late = reads_late(plan.stages[index], graph);
    if (!is_late) release_inputs(index);
    for (const NodeId write : writes_of(plan.stages[index], graph)) {
      const Node& node = graph.nodes[write];
      const bool is_local =
          !graph.is_decoder() && plan.run_of[last_use[write].value_or(0)] == plan.run_of[index];
      const BufferShape shape{node.columns, is_local ? 0 : node.row_multiplier};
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
    if (is_late) release_inputs(index);
  }
}

}  // namespace

NodeId first_node(const Stage& stage) {
  if (const auto* linear = std::get_if<LinearStage>(&stage)) return linear->layers[0];
  if (const auto* experts = std::get_if<ExpertStage>(&stage)) return experts->node;
  if (const auto* attention = std::get_if<AttentionStage>(&stage)) return attention->node;
  if (const auto* recurrent = std::get_if<RecurrentStage>(&stage)) return recurrent->node;
  if (const auto* neighbours = std::get_if<NeighbourStage>(&stage)) return neighbours->node;
  return std::get<RowStage>(stage).nodes[0];
}

bool is_row_wise(const Stage& stage) {
  return std::holds_alternative<LinearStage>(stage) || std::holds_alternative<ExpertStage>(stage) ||
         std::holds_alternative<RowStage>(stage);
}

Plan make_plan(const Graph& graph, const Weights& weights, bool fuse) {
  Plan plan{.graph = &graph, .stages = Lowering(graph, weights, fuse).stages()};
  plan.run_of = runs_of(graph, plan.stages, fuse);
  assign_buffers(graph, plan);
  join_row_stages(plan);
  if (fuse) plan.last_writer = graph.last_state_writer;
  return plan;
}

}  // namespace sedum
