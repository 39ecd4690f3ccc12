// Choosing how one attention layer keeps its keys and values.
#pragma once

#include <vector>

#include "backends/cpu/cpu_backend.h"
#include "graph/weights.h"
#include "kernels/table.h"
#include "nn/model_spec.h"

namespace sedum {

struct CachePlan {
  CachePrecision precision;
  std::vector<float> factors;  // For int8: the keys' smoothing scales, and then the queries'.
};

// Smooths the queries against the keys, and tries int8 on them. A cache gets 16 bits if the
// attention weights of any layer that reads it would still move too far.
class CachePlanner {
 public:
  explicit CachePlanner(const ModelSpec& spec)
      : spec_(spec),
        plans_(spec.kv_caches.size(), {CachePrecision::kInt8}),
        shared_keys_(spec.kv_caches.size()) {}

  // Takes each node that fills or reads a cache in turn.
  void observe(const Graph& graph, const KvCacheUse& use, const ValueReader& value_of);
  const std::vector<CachePlan>& plans() const { return plans_; }

  // The most memory that it takes, for steps of this many rows in the decoder and the encoder.
  static std::size_t bytes_for(const ModelSpec& spec, std::size_t rows, std::size_t encoder_rows);

 private:
  const ModelSpec& spec_;
  std::vector<CachePlan> plans_;
  std::vector<std::vector<float>> shared_keys_;  // Of the caches that later layers read.
};

}  // namespace sedum
