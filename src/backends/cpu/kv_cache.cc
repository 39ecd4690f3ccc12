#include "backends/cpu/kv_cache.h"

#include <algorithm>

namespace sedum {

CacheLayout::CacheLayout(const Graph& graph, const Weights& weights, const Kernels& kernels) {
  for (std::size_t index = 0; index < graph.caches.size(); ++index) {
    const CachePrecision precision = weights.caches[index].precision;
    const AttentionKernels& chosen = precision == CachePrecision::kInt8    ? kernels.int8_cache
                                     : precision == CachePrecision::kInt16 ? kernels.int16_cache
                                                                           : kernels.f32_cache;
    const CacheSpec& cache = graph.caches[index];
    const std::size_t head_bytes = cache_block_bytes(cache.head_dim, chosen.element_bytes);
    layers.push_back({&chosen, block_bytes, head_bytes, cache.heads, cache.head_dim});
    block_bytes += cache.heads * head_bytes;
  }
}

Status KvCache::reserve(std::size_t length) {
  written_ = std::max(written_, length);
  while (blocks_.size() * kBlockPositions < length) {
    SEDUM_ASSIGN(Mapping block, Mapping::committed(layout_.block_bytes));
    blocks_.push_back(std::move(block));
  }
  return {};
}

void KvCache::truncate(std::size_t length) {
  blocks_.resize(std::min(blocks_.size(), divide_up(length, kBlockPositions)));
  const std::size_t first = length % kBlockPositions;
  const std::size_t stale = written_ - std::min(written_, length);
  written_ -= stale;
  if (first == 0 || stale == 0) return;

  // A masked position weighs zero, but a failed step may have left a NaN there to be multiplied by
  // it.
  const std::size_t count = std::min(stale, kBlockPositions - first);
  for (std::size_t index = 0; index < layout_.layers.size(); ++index) {
    const CacheLayout::Layer& layer = layout_.layers[index];
    for (std::size_t head = 0; head < layer.heads; ++head) {
      auto* floats = reinterpret_cast<float*>(block(index, head, length / kBlockPositions));
      if (floats == nullptr) return;
      float* value_scales = floats + kBlockPositions;
      std::fill_n(value_scales + first, count, 0.0F);
      if (layer.kernels->element_bytes != sizeof(float)) continue;
      float* values = value_scales + kBlockPositions * (1 + layer.head_dim);
      std::fill_n(values + first * layer.head_dim, count * layer.head_dim, 0.0F);
    }
  }
}

}  // namespace sedum
