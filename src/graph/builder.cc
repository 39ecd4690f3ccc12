#include "graph/builder.h"

#include "quant/tensor.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxRecurrentFloats = std::size_t{1} << 26;

NodeIds inputs_of(const Op& op) {
  const auto list = [](const auto& each) -> NodeIds {
    if constexpr (requires { each.inputs(); }) {
      return each.inputs();
    } else if constexpr (requires { each.input; }) {
      return {each.input};
    } else {
      return {};
    }
  };
  return std::visit(list, op);
}

}  // namespace

void Builder::begin_graph(std::string name, const GraphInput& input) {
  model_.graphs.push_back({.name = std::move(name), .index = model_.graphs.size(), .input = input});
}

Value Builder::add(Op op, std::size_t columns, std::optional<std::size_t> row_multiplier) {
  std::vector<Node>& nodes = model_.graphs.back().nodes;
  const NodeId id = nodes.size();
  NodeIds inputs = inputs_of(op);
  for (const NodeId input : inputs) nodes[input].readers.push_back(id);
  const Node* first = inputs.empty() ? nullptr : &nodes[inputs[0]];
  const bool is_pooled =
      std::holds_alternative<ops::PoolSequences>(op) || (first != nullptr && first->is_pooled);
  nodes.push_back(
      {.op = std::move(op),
       .columns = columns,
       .row_multiplier = row_multiplier.value_or(first == nullptr ? 1 : first->row_multiplier),
       .is_pooled = is_pooled,
       .inputs = std::move(inputs)});
  declare_effects(id);
  return {this, id, columns};
}

// What a node means for its graph's outputs and state.
void Builder::declare_effects(NodeId id) {
  Graph& open = model_.graphs.back();
  const Node& added = open.nodes[id];
  if (added.is<ops::Logits>() || added.is<ops::Output>()) open.result = id;
  if (added.is<ops::Logits>()) model_.vocabulary_size = added.columns;
  if (const auto* lookup = added.as<ops::TokenEmbedding>(); lookup && model_.vocabulary_size == 0)
    model_.vocabulary_size = model_.weights[lookup->table].rows;

  if (const auto* rope = added.as<ops::Rope>();
      rope != nullptr && std::ranges::count(open.rope_tables, rope->table) == 0) {
    open.rope_tables.push_back(rope->table);
  }

  if (added.writes_state() && open.is_decoder()) open.last_state_writer = id;
  if (const std::optional<KvCacheUse> use = added.kv_cache_use()) {
    KvCacheSpec& cache = model_.kv_caches[use->cache];
    cache.is_shared |= !use->added;
    if (use->added && !cache.is_transient) open.written_kv_caches.push_back(use->cache);
  }
}

WeightId Builder::weight(WeightSpec spec) {
  if (spec.origin.name.empty()) spec.origin.name = spec.name;
  spec.graph = graph().index;
  require(spec.rows > 0 && spec.rows <= kMaxRows && spec.columns > 0 && spec.columns <= kMaxColumns,
          formatted("`{}` would be {} x {}; the limit is {} x {}", spec.name, spec.rows,
                    spec.columns, kMaxRows, kMaxColumns));
  const auto [found, is_new] = weight_ids_.try_emplace(spec.name, model_.weights.size());
  if (is_new) model_.weights.push_back(spec);
  WeightSpec& known = model_.weights[found->second];
  require(known.rows == spec.rows && known.columns == spec.columns,
          formatted("`{}` is used with two shapes", spec.name));
  known.gathered |= spec.gathered;
  known.multiplied |= spec.multiplied;
  return found->second;
}

WeightId Builder::vector(const Scope& name, std::size_t size, Origin::Change change) {
  return weight({.name = name.path, .rows = 1, .columns = size, .origin = {.change = change}});
}

WeightId Builder::taps(const Scope& weights, std::size_t count, std::size_t channels) {
  return weight({.name = (weights / "weight").path,
                 .rows = count,
                 .columns = channels,
                 .origin = {.change = Origin::Change::kTransposed}});
}

std::size_t Builder::kv_cache(KvCacheSpec spec) {
  // Only a decoder's caches are used again by their own graph, and only a sequence's by another.
  const GraphInput& input = graph().input;
  spec.is_transient = input.kind == InputKind::kPackedTokens || input.kind == InputKind::kGrid;
  spec.max_rows = input.max_rows;
  model_.kv_caches.push_back(std::move(spec));
  return model_.kv_caches.size() - 1;
}

std::size_t Builder::recurrent_state(std::size_t floats) {
  require(floats <= kMaxRecurrentFloats,
          formatted("a layer's state would have {} numbers; the limit is {}", floats,
                    kMaxRecurrentFloats));
  model_.graphs.back().written_recurrent_states.push_back(model_.recurrent_states.size());
  model_.recurrent_states.push_back(floats);
  return model_.recurrent_states.size() - 1;
}

History Builder::history(Value of, std::size_t rows) {
  std::size_t& floats = model_.graphs.back().history_floats;
  const History added{floats, rows};
  floats += rows * of.columns;
  require(floats <= kMaxRecurrentFloats,
          formatted("a stream would keep more than {} numbers", kMaxRecurrentFloats));
  return added;
}

std::size_t Builder::rope_table(const RopeTable& table) {
  std::vector<RopeTable>& tables = model_.rope_tables;
  const std::size_t index = std::ranges::find(tables, table) - tables.begin();
  if (index == tables.size()) tables.push_back(table);
  return index;
}

void Builder::require(bool condition, const std::string& problem) {
  if (!condition && !error_) error_ = Error{ErrorKind::kCorrupt, problem};
}

Result<ModelGraphs> Builder::finish() && {
  require(!model_.graphs.empty() && graph().result, "the model has no output");
  if (error_) return *error_;
  return std::move(model_);
}

}  // namespace sedum
