// Records a model's graphs while its family's code runs, once, as the model is opened.
//
// Family code reads like eager PyTorch: each function of functions.h takes Values, adds a node and
// returns its Value. None of them fails. The builder keeps the first thing that was wrong and
// reports it at the end, so a family holds no error handling.
#pragma once

#include <map>
#include <string>
#include <string_view>

#include "base/result.h"
#include "graph/graph.h"

namespace sedum {

class Builder;

struct Value {
  Builder* builder;
  NodeId node;
  std::size_t columns;
};

// A place among a checkpoint's names: Scope{"model"} / "layers" / 3 is "model.layers.3".
struct Scope {
  std::string path;

  Scope operator/(std::string_view name) const { return {formatted("{}.{}", path, name)}; }
  Scope operator/(std::size_t index) const { return {formatted("{}.{}", path, index)}; }
};

class Builder {
 public:
  // Nodes go into this graph until the next is begun.
  void begin_graph(std::string name, const GraphInput& input);
  const Graph& graph() const { return model_.graphs.back(); }
  const ModelGraphs& model() const { return model_; }

  // Without a row multiplier, it has as many rows as its first input, or else as the step.
  Value add(Op op, std::size_t columns, std::optional<std::size_t> row_multiplier = {});
  const Node& node(Value value) const { return graph().nodes[value.node]; }
  // Declares a layer's hidden state, which is an output that a step may ask for.
  void end_layer(Value hidden) { model_.graphs.back().hidden_states.push_back(hidden.node); }

  // A name that is used twice is one weight.
  WeightId weight(WeightSpec spec);
  WeightId vector(const Scope& name, std::size_t size, Origin::Change change = {});
  // A convolution's weight, as a row of channels for each tap.
  WeightId taps(const Scope& weights, std::size_t count, std::size_t channels);
  std::size_t kv_cache(KvCacheSpec spec);
  std::size_t recurrent_state(std::size_t floats);
  History history(Value of, std::size_t rows);
  std::size_t rope_table(const RopeTable& table);
  void ignore(std::string tensor) { model_.ignored.push_back(std::move(tensor)); }
  void set_context_length(std::size_t length) { model_.context_length = length; }

  void require(bool condition, const std::string& problem);
  Result<ModelGraphs> finish() &&;

 private:
  void declare_effects(NodeId id);

  ModelGraphs model_;
  std::map<std::string, WeightId> weight_ids_;
  std::optional<Error> error_;
};

inline bool divides(std::size_t part, std::size_t whole) { return part > 0 && whole % part == 0; }

}  // namespace sedum
