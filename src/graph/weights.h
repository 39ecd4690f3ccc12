// The tensors that a graph names, found and checked.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "quant/tensor.h"

namespace sedum {

enum class CachePrecision { kF32, kInt16, kInt8 };

std::string_view name_of(CachePrecision precision);
Result<CachePrecision> cache_precision_named(std::string_view name);

struct CacheFormat {
  CachePrecision precision = CachePrecision::kF32;
  // For int8: a factor for each channel of each key head, and what undoes it in the queries.
  const float* key_factors = nullptr;
  const float* query_factors = nullptr;
};

// The vector that holds a cache's key factors and then its query factors.
std::string factors_name(const CacheSpec& cache);

struct Weights {
  std::vector<Tensor> tensors;  // By WeightId.
  std::vector<CacheFormat> caches;

  const float* vector(std::optional<WeightId> id) const {
    return id ? tensors[*id].floats() : nullptr;
  }
};

// There is a precision for each of the graph's caches.
Result<Weights> bind_weights(const ModelSpec& graph, const TensorSource& source,
                             std::span<const CachePrecision> precisions);

}  // namespace sedum
