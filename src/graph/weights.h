// The tensors that a model's graphs name, found and checked.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "graph/graph.h"
#include "quant/cache_encoding.h"
#include "quant/tensor.h"

namespace sedum {

Result<CachePrecision> cache_precision_named(std::string_view name);
inline std::string_view name_of(CachePrecision precision) { return encoding_of(precision).name; }

// How one layer's KV cache is stored.
struct KvCacheFormat {
  CachePrecision precision = CachePrecision::kF32;
  // With a Hadamard transform: a smoothing scale for each channel of each key head, and its inverse
  // for the queries.
  const float* key_smoothing = nullptr;
  const float* query_smoothing = nullptr;

  bool uses_hadamard() const { return encoding_of(precision).uses_hadamard; }
};

// The vector of a model file that holds a cache's key smoothing and then its query smoothing.
std::string smoothing_name(const KvCacheSpec& cache);

struct Weights {
  std::vector<Tensor> tensors;  // By WeightId.
  std::vector<KvCacheFormat> kv_caches;

  // Null if there is no such weight.
  const float* vector(std::optional<WeightId> id) const {
    return id ? tensors[*id].floats() : nullptr;
  }
};

// LoRA: a linear layer gains up x down x its input. `down` takes that input in the same form as
// the layer's own weight does, so that it is prepared once for both.
struct LowRankUpdate {
  Tensor down;
  Tensor up;  // With the adapter's scale in it.
};

// An adapter that is applied as a model runs. Its tensors are in memory, not in the model's file.
struct AdapterWeights {
  std::vector<std::optional<LowRankUpdate>> updates;  // By WeightId.
  std::uint8_t* scratch = nullptr;  // For the back end, of adapter_scratch_bytes().
};

// There is a precision for each of the model's KV caches.
Result<Weights> bind_weights(const ModelGraphs& model, const TensorSource& source,
                             std::span<const CachePrecision> precisions);

}  // namespace sedum
