// Choosing how one attention layer keeps its keys and values.
#pragma once

#include <vector>

#include "graph/weights.h"
#include "kernels/table.h"

namespace sedum {

struct CachePlan {
  CachePrecision precision;
  std::vector<float> factors;  // For int8: the keys' factors, and then the queries'.
};

// Evens out the queries against the keys, and tries int8 on them. A cache gets 16 bits if the
// attention weights of any layer that reads it would still move too far.
class CachePlanner {
 public:
  explicit CachePlanner(const ModelSpec& graph)
      : graph_(graph),
        plans_(graph.caches.size(), {CachePrecision::kInt8}),
        shared_keys_(graph.caches.size()) {}

  // Takes each node that fills or reads a cache in turn, with its inputs.
  void observe(const Node& attention, std::span<const FloatRows> inputs);
  const std::vector<CachePlan>& plans() const { return plans_; }

  // The most memory that it takes, for steps of this many rows in the decoder and the encoder.
  static std::size_t bytes_for(const ModelSpec& graph, std::size_t rows, std::size_t encoder_rows);

 private:
  const ModelSpec& graph_;
  std::vector<CachePlan> plans_;
  std::vector<std::vector<float>> shared_keys_;  // Of the caches that later layers read.
};

}  // namespace sedum
