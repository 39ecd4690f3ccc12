// A model as a list of coarse operations. Family code builds it once; a back end lowers it.
//
// A value is rows x columns, with a row for each token. Heads and masks are attributes, so there
// are no transposes, no mask tensors and no control flow.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"

namespace sedum {

using NodeId = std::size_t;
using WeightId = std::size_t;

enum class Op {
  kEmbed,      // The weight's row for each token.
  kRmsNorm,    // Over each `group` of columns.
  kLinear,     // With an optional bias.
  kRope,       // Turns each head of `group` columns by the row's position; `index` is its table.
  kAttention,  // Inputs are queries, keys and values; causal; `index` is its cache.
  kAdd,
  kMultiply,
  kSilu,
  kHead,  // A linear layer whose outputs are the logits. It is the last node.
};

struct Node {
  Op op;
  std::size_t columns;
  std::vector<NodeId> inputs;  // Always earlier nodes.
  std::optional<WeightId> weight;
  std::optional<WeightId> bias;
  std::size_t group = 0;
  std::size_t index = 0;
  float epsilon = 0;  // Of a norm.
  float scale = 0;    // Of attention scores.
};

// A tensor under its name in the checkpoint. One that is neither gathered from nor multiplied by is
// a vector.
struct WeightSpec {
  std::string name;
  std::size_t rows;
  std::size_t columns;
  bool gathered = false;
  bool multiplied = false;

  bool is_vector() const { return !gathered && !multiplied; }
};

// The keys and values that one attention layer keeps. A back end lays them out; a session owns
// them.
struct CacheSpec {
  std::string name;
  std::size_t heads;
  std::size_t head_dim;
};

// Radians per position, for each pair of a head's channels (i, i + head_dim / 2).
using RopeTable = std::vector<float>;

struct Graph {
  std::vector<Node> nodes;
  std::vector<WeightSpec> weights;  // In order of first use.
  std::vector<CacheSpec> caches;
  std::vector<RopeTable> ropes;
  std::string family;
  std::size_t context_length = 0;

  std::size_t vocabulary_size() const { return nodes.back().columns; }

  std::size_t parameters() const {
    std::size_t count = 0;
    for (const WeightSpec& weight : weights) count += weight.rows * weight.columns;
    return count;
  }
};

}  // namespace sedum
