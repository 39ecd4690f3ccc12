// Attention as a net with no weights: a block of queries against a bucket of keys, under a mask.
#pragma once

#include "backends/npu/net.h"
#include "graph/graph.h"

namespace sedum::npu {

// Scores stay within this, so that a masked one is below them all, and still within fp16.
inline constexpr float kGreatestScore = kGreatestValue / 4;
inline constexpr float kMasked = -3 * kGreatestScore;

// The net's ports, with R for kBlockRows, are:
//   queries           [heads][sharing x R][head_dim], already scaled
//   keys, values      [heads][keys][head_dim]
//   mask              [heads if it is biased, else 1][R][keys]
//   distance queries  as the queries, and
//   distance keys     [heads][R + keys][head_dim], the greatest distance first, if it is relative
//   the result        [R][heads x sharing][head_dim]
struct AttentionShape {
  std::size_t heads;    // Key heads in one run.
  std::size_t sharing;  // Query heads for each.
  std::size_t head_dim;
  std::size_t keys;
  bool is_biased;
  bool is_relative;

  // The one that serves a node whose queries see this many keys between them.
  static AttentionShape of(const ModelGraphs& model, const Node& node, std::size_t keys);

  bool operator==(const AttentionShape&) const = default;
};

void lower(const AttentionShape& shape, Net& net);

}  // namespace sedum::npu
