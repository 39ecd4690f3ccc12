#include "graph/weights.h"

#include <array>

namespace sedum {
namespace {

// In the order of CachePrecision. Files store these names.
constexpr std::array<std::string_view, 3> kPrecisionNames = {"f32", "int16", "int8"};

Result<Tensor> find_tensor(const TensorSource& source, const WeightSpec& spec) {
  SEDUM_ASSIGN(const Tensor tensor, source.tensor(spec.name));
  if (tensor.rows != spec.rows || tensor.columns != spec.columns) {
    return fail(ErrorKind::kCorrupt, "tensor `{}` is {} x {}, but the model's config needs {} x {}",
                spec.name, tensor.rows, tensor.columns, spec.rows, spec.columns);
  }
  const bool usable = spec.is_vector() ? tensor.encoding == Encoding::kF32
                                       : !spec.multiplied || !uses_hadamard(tensor.encoding) ||
                                             is_tiled(tensor.encoding);
  if (!usable) {
    return fail(ErrorKind::kUnsupported, "tensor `{}` cannot be used in the encoding {}", spec.name,
                name_of(tensor.encoding));
  }
  return tensor;
}

}  // namespace

std::string_view name_of(CachePrecision precision) {
  return kPrecisionNames[static_cast<std::size_t>(precision)];
}

Result<CachePrecision> cache_precision_named(std::string_view name) {
  for (std::size_t index = 0; index < kPrecisionNames.size(); ++index) {
    if (kPrecisionNames[index] == name) return static_cast<CachePrecision>(index);
  }
  return fail(ErrorKind::kUnsupported, "the cache precision `{}` is unknown; update Sedum", name);
}

std::string factors_name(const CacheSpec& cache) { return cache.name + ".cache:factors"; }

Result<Weights> bind_weights(const ModelSpec& graph, const TensorSource& source,
                             std::span<const CachePrecision> precisions) {
  Weights weights;
  for (const WeightSpec& spec : graph.weights) {
    SEDUM_ASSIGN(const Tensor tensor, find_tensor(source, spec));
    weights.tensors.push_back(tensor);
  }

  if (precisions.size() != graph.caches.size()) {
    return fail(ErrorKind::kCorrupt, "the model has {} attention layers, but precisions for {}",
                graph.caches.size(), precisions.size());
  }
  for (std::size_t index = 0; index < precisions.size(); ++index) {
    CacheFormat& format = weights.caches.emplace_back(CacheFormat{precisions[index]});
    if (format.precision != CachePrecision::kInt8) continue;
    const CacheSpec& cache = graph.caches[index];
    const std::size_t width = cache.heads * cache.head_dim;
    SEDUM_ASSIGN(const Tensor factors, find_tensor(source, {factors_name(cache), 1, 2 * width}));
    format.key_factors = factors.floats();
    format.query_factors = factors.floats() + width;
  }
  return weights;
}

}  // namespace sedum
