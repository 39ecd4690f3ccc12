#include "backends/cpu/cache_access.h"

#include "backends/cpu/cpu_state.h"

namespace sedum {

CacheAccess::CacheAccess(const Weights& weights, const Kernels& kernels, State& state)
    : weights_(weights), kernels_(kernels), state_(static_cast<CpuState&>(state)) {}

Status CacheAccess::begin(const Step& step) const { return state_.begin(step); }

void CacheAccess::end(const Step& step) const {
  state_.recurrences.end_step(step.input.position + step.input.tokens.size());
}

Status CacheAccess::begin_encoding(const Step& step) const {
  SEDUM_TRY(start_step(step));
  state_.encoder_rows = step.rows();
  return state_.cache.reserve_encoder_caches();
}

void CacheAccess::store(std::size_t cache, std::size_t first, std::size_t count, const float* keys,
                        const float* values) const {
  const CacheLayout::Layer& layer = state_.cache.layout().layers[cache];
  const KvCacheFormat& format = weights_.kv_caches[cache];
  const std::size_t size = layer.head_dim;
  std::vector<float> transformed(2 * size);
  for (std::size_t head = 0; head < layer.heads; ++head) {
    // A masked position weighs zero, but what another layer left there may read as a NaN.
    if (layer.is_encoders) {
      std::fill_n(state_.cache.block(cache, head, (first + count - 1) / kBlockPositions),
                  layer.head_bytes, 0);
    }
    for (std::size_t row = 0; row < count; ++row) {
      const float* key = keys + (row * layer.heads + head) * size;
      const float* value = values + (row * layer.heads + head) * size;
      if (format.uses_hadamard()) {
        kernels_.hadamard(key, format.key_smoothing + head * size, size, hadamard_block_for(size),
                          transformed.data());
        kernels_.hadamard(value, nullptr, size, hadamard_block_for(size), &transformed[size]);
        key = transformed.data();
        value = &transformed[size];
      }
      const std::size_t position = first + row;
      layer.kernels->append(key, value, size,
                            state_.cache.block(cache, head, position / kBlockPositions),
                            position % kBlockPositions);
    }
  }
}

void CacheAccess::load(std::size_t cache, std::size_t head, std::size_t first, std::size_t count,
                       float* keys, float* values) const {
  const CacheLayout::Layer& layer = state_.cache.layout().layers[cache];
  const KvCacheFormat& format = weights_.kv_caches[cache];
  const std::size_t size = layer.head_dim;
  for (std::size_t position = first; position < first + count;
       ++position, keys += size, values += size) {
    layer.kernels->read(state_.cache.block(cache, head, position / kBlockPositions),
                        position % kBlockPositions, size, keys, values);
    if (!format.uses_hadamard()) continue;
    kernels_.hadamard(keys, nullptr, size, hadamard_block_for(size), keys);
    kernels_.scale(keys, 1, format.query_smoothing + head * size, size, keys);
    kernels_.hadamard(values, nullptr, size, hadamard_block_for(size), values);
  }
}

const RecurrentState& CacheAccess::recurrences() const { return state_.recurrences; }

}  // namespace sedum
