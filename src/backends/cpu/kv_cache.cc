#include "backends/cpu/kv_cache.h"

namespace sedum {

CacheLayout::CacheLayout(const Graph& graph, const Weights& weights, const Kernels& kernels) {
  for (std::size_t index = 0; index < graph.caches.size(); ++index) {
    const CachePrecision precision = weights.caches[index].precision;
    const AttentionKernels& chosen = precision == CachePrecision::kInt8    ? kernels.int8_cache
                                     : precision == CachePrecision::kInt16 ? kernels.int16_cache
                                                                           : kernels.f32_cache;
    const CacheSpec& cache = graph.caches[index];
    const std::size_t head_bytes = cache_block_bytes(cache.head_dim, chosen.element_bytes);
    layers.push_back({&chosen, block_bytes, head_bytes});
    block_bytes += cache.heads * head_bytes;
  }
}

Status KvCache::reserve(std::size_t length) {
  while (blocks_.size() * kBlockPositions < length) {
    SEDUM_ASSIGN(Mapping block, Mapping::zeroed(layout_.block_bytes));
    blocks_.push_back(std::move(block));
  }
  return {};
}

void KvCache::truncate(std::size_t length) {
  blocks_.resize(std::min(blocks_.size(), divide_up(length, kBlockPositions)));
}

}  // namespace sedum
