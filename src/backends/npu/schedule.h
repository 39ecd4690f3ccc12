// A graph cut into stages, so that the weights need only one shape.
//
// Each fixed shape is compiled apart, with its own copy of the weights. One net for a whole graph
// would need a copy for each length of context. So a graph is cut wherever rows meet. Between the
// cuts lie segments, which hold all the weights, and take any number of rows a block at a time.
// Attention holds none, so it can have many shapes, which all layers share.
#pragma once

#include "backends/accelerator.h"

namespace sedum::npu {

// The delta rule goes a token at a time, and has no good form with fixed shapes. Nor does the
// choice of experts.
using DeclinedOps = OpList<ops::DeltaRule, ops::Experts, ops::RepeatColumns, ops::Clamp,
                           ops::GridPositionEmbedding, ops::DistanceSinusoids, ops::DenseSubsample,
                           ops::LocalAttention, ops::ChunkAttention, ops::Concatenate>;
// These look rows up, move or pool them. gather.cc has them, and lowering.cc all that remain.
using HostOps = OpList<ops::TokenEmbedding, ops::PositionEmbedding, ops::ResizedPositionEmbedding,
                       ops::RelativePositions, ops::FloatInput, ops::InjectRows, ops::Output,
                       ops::Slice, ops::Unfold, ops::PoolSquares, ops::PoolSequences>;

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
  const Graph& graph;
  std::vector<Stage> stages;
  // By node. One that only writes state has no use. An encoder's result lasts past every stage.
  std::vector<std::optional<std::size_t>> last_use;
};

// Prefill goes only as far as the last node that writes state. Fails if it declines a node.
Result<Schedule> schedule_of(const ModelGraphs& model, const Graph& graph);

inline constexpr std::size_t kBlockRows = 128;

// How many of a node's rows are taken at once. Its value is padded to a multiple of this.
std::size_t block_rows(const Graph& graph, NodeId node);

}  // namespace sedum::npu
