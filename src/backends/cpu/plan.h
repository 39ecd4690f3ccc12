// A graph lowered to a flat list of stages. There is one fusion rule: a row-wise prologue, one
// heavy operation (or sibling linear layers on one input), and an elementwise epilogue. What does
// not fit it runs alone.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "graph/weights.h"

namespace sedum {

// A stored value, with the row-wise nodes that are applied as it is read.
struct Prologue {
  NodeId source;
  const Node* norm = nullptr;
  const Node* rope = nullptr;
};

struct LinearStage {
  Prologue input;
  std::vector<NodeId> layers;    // Siblings. Each is stored, unless there is an epilogue.
  std::optional<NodeId> addend;  // The result is layers[0] + addend.
  bool gated = false;            // The result is silu(layers[0]) x layers[1].
  std::optional<NodeId> result;  // Set with either epilogue.
};

struct AttentionStage {
  NodeId node;
  Prologue queries;
  Prologue keys;
  NodeId values;
  bool last = false;  // No later stage keeps state, so from here on only wanted rows matter.
};

struct RowStage {
  NodeId node;
};

using Stage = std::variant<LinearStage, AttentionStage, RowStage>;

struct Plan {
  std::vector<Stage> stages;
  // Values that are never alive together share a buffer.
  std::vector<std::size_t> buffer_of;  // By node; meaningless for one that is not stored.
  std::vector<std::size_t> buffer_columns;
};

Plan make_plan(const Graph& graph, const Weights& weights, bool fuse);

}  // namespace sedum
