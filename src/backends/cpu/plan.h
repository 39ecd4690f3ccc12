// A graph lowered to a flat list of stages. There is one fusion rule: a row-wise prologue, one
// heavy operation (or sibling linear layers on one input), and an elementwise epilogue. Row-wise
// nodes that do not fit it run together, a row at a time.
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
  std::vector<NodeId> layers;      // Siblings. Each is stored, unless there is an epilogue.
  std::optional<NodeId> addend;    // The result is layers[0] + addend.
  std::optional<Activation> gate;  // The result is gate(layers[0]) x layers[1].
  std::optional<NodeId> result;    // Set with either epilogue.
};

struct AttentionStage {
  NodeId node;
  std::vector<Prologue> inputs;
};

// A convolution or a delta rule.
struct RecurrentStage {
  NodeId node;
};

struct RowStage {
  std::vector<NodeId> nodes;
};

using Stage = std::variant<LinearStage, AttentionStage, RecurrentStage, RowStage>;
NodeId first_node(const Stage& stage);

// What a weight's kernels take their input as.
enum class InputForm { kFloats, kRotated, kScaledGroups };
InputForm input_form(const Tensor& weight);

struct Plan {
  std::vector<Stage> stages;
  // Once this node has written its state, only the rows whose logits are wanted matter.
  std::optional<NodeId> last_writer;
  // Values that are never alive together share a buffer.
  std::vector<std::size_t> buffer_of;  // By node; meaningless for one that is not stored.
  std::vector<std::size_t> buffer_columns;
};

Plan make_plan(const Graph& graph, const Weights& weights, bool fuse);

}  // namespace sedum
