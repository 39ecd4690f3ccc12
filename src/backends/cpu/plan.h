// A graph lowered to a flat list of stages. There is one fusion rule: a row-wise prologue, one
// heavy operation (or sibling linear layers on one input), and an elementwise epilogue. Row-wise
// nodes that do not fit it run together, a row at a time.
//
// An encoder has too many rows for a core's cache. So a run of stages that need no other rows is
// taken a block of rows at a time, and what lives only inside the run needs room for just one
// block.
#pragma once

#include <optional>
#include <variant>
#include <vector>

#include "graph/weights.h"

namespace sedum {

// A stored value, with the row-wise nodes that are applied as it is read.
struct Prologue {
  NodeId source = 0;
  const ops::Norm* norm = nullptr;
  const ops::Rope* rope = nullptr;
  std::optional<Activation> activation;  // Never with the others.
};

struct LinearStage {
  Prologue input;
  std::vector<NodeId> layers;      // Siblings. Each is stored, unless there is an epilogue.
  std::optional<NodeId> addend;    // The result is layers[0] + addend.
  std::optional<Activation> gate;  // The result is gate(layers[0]) x layers[1].
  std::optional<NodeId> result;    // Set with either epilogue.
};

struct ExpertStage {
  NodeId node;
  Prologue input;
};

struct AttentionStage {
  NodeId node;
  KvCacheUse use;
  Prologue queries;  // If it attends.
  Prologue keys;     // These two if it adds to the cache.
  Prologue values;
};

// A convolution or a delta rule.
struct RecurrentStage {
  NodeId node;
};

// A node that reads neighbouring rows, or pools them.
struct NeighbourStage {
  NodeId node;
};

struct RowStage {
  std::vector<NodeId> nodes;
};

using Stage = std::variant<LinearStage, ExpertStage, AttentionStage, RecurrentStage, NeighbourStage,
                           RowStage>;
NodeId first_node(const Stage& stage);
bool is_row_wise(const Stage& stage);

struct BufferShape {
  std::size_t columns;
  std::size_t row_multiplier;  // Zero for one block of rows.

  bool operator==(const BufferShape&) const = default;
};

struct Plan {
  const Graph* graph = nullptr;
  std::vector<Stage> stages;
  std::vector<std::size_t> run_of;  // By stage. Only an encoder's are run by blocks.
  // Once this node has written its state, only the rows whose logits are wanted go on.
  std::optional<NodeId> last_writer;
  // Values that are never alive together share a buffer.
  std::vector<std::size_t> buffer_of;  // By node; meaningless for one that is not stored.
  std::vector<BufferShape> buffers;
};

Plan make_plan(const Graph& graph, const Weights& weights, bool fuse);

}  // namespace sedum
