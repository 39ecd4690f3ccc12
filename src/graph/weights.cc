#include "graph/weights.h"

namespace sedum {
namespace {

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

Result<CachePrecision> cache_precision_named(std::string_view name) {
  for (std::size_t index = 0; index < kCachePrecisionCount; ++index) {
    if (kCacheEncodings[index].name == name) return static_cast<CachePrecision>(index);
  }
  return fail(ErrorKind::kUnsupported, "the cache precision `{}` is unknown; update Sedum", name);
}

std::string smoothing_name(const KvCacheSpec& cache) { return cache.name + ".cache:factors"; }

Result<Weights> bind_weights(const ModelGraphs& model, const TensorSource& source,
                             std::span<const CachePrecision> precisions) {
  Weights weights;
  for (const WeightSpec& spec : model.weights) {
    SEDUM_ASSIGN(const Tensor tensor, find_tensor(source, spec));
    weights.tensors.push_back(tensor);
  }

  if (precisions.size() != model.kv_caches.size()) {
    return fail(ErrorKind::kCorrupt, "the model has {} attention layers, but precisions for {}",
                model.kv_caches.size(), precisions.size());
  }
  for (std::size_t index = 0; index < precisions.size(); ++index) {
    KvCacheFormat& format = weights.kv_caches.emplace_back(KvCacheFormat{precisions[index]});
    if (!format.uses_hadamard()) continue;
    const KvCacheSpec& cache = model.kv_caches[index];
    const std::size_t width = cache.heads * cache.head_dim;
    SEDUM_ASSIGN(const Tensor factors, find_tensor(source, {smoothing_name(cache), 1, 2 * width}));
    format.key_smoothing = factors.floats();
    format.query_smoothing = factors.floats() + width;
  }
  return weights;
}

}  // namespace sedum
