// A graph cut into stages, so that the weights need only one shape.
//
// Each fixed shape is compiled apart, with its own copy of the weights. One net for a whole graph
// would need a copy for each length of context. So a graph is cut wherever rows meet. Between the
// cuts lie segments, which hold all the weights, and take any number of rows a block at a time.
// Attention holds none, so it can have many shapes, which all layers share.
#pragma once

#include "backends/accelerator.h"

namespace sedum::npu {

enum class StageKind {
  kSegment,
  kAttention,
  kGather,  // The host looks rows up, moves or pools them.
};

struct Stage {
  StageKind kind;
  std::vector<NodeId> nodes;  // Only a segment has more than one.
};

struct Schedule {
  std::vector<Stage> stages;
  // By node. One that only writes state has no use. An encoder's result lasts past every stage.
  std::vector<std::optional<std::size_t>> last_use;
};

// Prefill goes only as far as the last node that writes state. Fails if a node has no fixed shape.
Result<Schedule> schedule_of(const ModelSpec& graph, Work work);

inline constexpr std::size_t kBlockRows = 128;

// How many of a node's rows are taken at once. Its value is padded to a multiple of this.
std::size_t block_rows(const ModelSpec& graph, NodeId node);

// The rows of an encoder's attention, if that is always the same; otherwise zero.
std::size_t fixed_rows(const ModelSpec& graph);

}  // namespace sedum::npu
