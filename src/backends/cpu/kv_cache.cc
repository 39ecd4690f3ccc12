#include "backends/cpu/kv_cache.h"

#include <algorithm>

namespace sedum {

namespace {

// Caches are numbered in the order that they are filled.
void place_encoder_caches(const ModelGraphs& model, CacheLayout& layout) {
  std::size_t lasting_bytes = 0;
  for (const std::size_t index : model.encoder()->written_kv_caches) {
    CacheLayout::Layer& layer = layout.layers[index];
    layout.encoder_blocks = divide_up(model.kv_caches[index].max_rows, kBlockPositions);
    const std::uint64_t bytes =
        std::uint64_t{layer.heads} * layout.encoder_blocks * layer.head_bytes;
    layer.offset = lasting_bytes;
    const std::size_t end = saturated_size(lasting_bytes + bytes);
    layout.encoder_bytes = std::max(layout.encoder_bytes, end);
    if (model.kv_caches[index].is_shared) lasting_bytes = end;
  }
}

}  // namespace

CacheLayout::CacheLayout(const ModelGraphs& model, const Weights& weights, const Kernels& kernels,
                         bool one_step) {
  const bool shares = std::ranges::any_of(model.kv_caches, &KvCacheSpec::is_shared);
  for (std::size_t index = 0; index < model.kv_caches.size(); ++index) {
    const KvCacheSpec& cache = model.kv_caches[index];
    const CachePrecision precision = weights.kv_caches[index].precision;
    const AttentionKernels& chosen = kernels.attention[index_of(precision)];
    const std::size_t head_bytes = cache_block_bytes(cache.head_dim, precision);
    if (cache.is_bidirectional || cache.is_transient) {
      layers.push_back({&chosen, precision, 0, 0, head_bytes, cache.heads, cache.head_dim, true});
      continue;
    }
    const auto window_of = [](const Chain& chain) { return chain.first->window; };
    const std::size_t chain = std::ranges::find(chains, cache.window, window_of) - chains.begin();
    if (chain == chains.size()) chains.push_back({&cache});

    std::size_t& block_bytes = chains[chain].block_bytes;
    const std::size_t offset = one_step && !shares ? 0 : block_bytes;
    layers.push_back({&chosen, precision, chain, offset, head_bytes, cache.heads, cache.head_dim});
    block_bytes = std::max(block_bytes, offset + cache.heads * head_bytes);
  }
  if (model.encoder() != nullptr) place_encoder_caches(model, *this);
}

Status KvCache::reserve_encoder_caches() {
  if (encoder_caches_ && !is_shared(encoder_caches_)) return {};
  SEDUM_ASSIGN(Mapping mapping, Mapping::committed(layout_.encoder_bytes));
  encoder_caches_ = std::make_shared<Mapping>(std::move(mapping));
  return {};
}

Status KvCache::reserve(std::size_t first, std::size_t end) {
  for (std::size_t index = 0; index < chains_.size(); ++index) {
    const CacheLayout::Chain& shape = layout_.chains[index];
    Chain& chain = chains_[index];
    chain.drop_before(shape.first->first_visible(first) / kBlockPositions);
    if (first % kBlockPositions != 0 && is_shared(chain.blocks.back())) {
      SEDUM_ASSIGN(Mapping copy, Mapping::committed(shape.block_bytes));
      std::ranges::copy(chain.blocks.back()->bytes(), copy.data());
      chain.blocks.back() = std::make_shared<Mapping>(std::move(copy));
    }
    while (chain.end() * kBlockPositions < end) {
      SEDUM_ASSIGN(Mapping block, Mapping::committed(shape.block_bytes));
      chain.blocks.push_back(std::make_shared<Mapping>(std::move(block)));
    }
  }
  clear_from(first);
  written_ = end;
  return {};
}

std::size_t KvCache::growth(std::size_t first, std::size_t end) const {
  std::size_t bytes = 0;
  for (std::size_t index = 0; index < chains_.size(); ++index) {
    const Chain& chain = chains_[index];
    const bool copies = first % kBlockPositions != 0 && is_shared(chain.blocks.back());
    const CacheLayout::Chain& shape = layout_.chains[index];
    std::size_t added =
        divide_up(end, kBlockPositions) - divide_up(first, kBlockPositions) + (copies ? 1 : 0);
    for (std::size_t block = chain.dropped;
         block < shape.first->first_visible(first) / kBlockPositions; ++block) {
      if (added > 0 && !is_shared(chain.blocks[block - chain.dropped])) --added;
    }
    bytes += added * shape.block_bytes;
  }
  return bytes;
}

std::vector<StatePiece> KvCache::pieces(std::size_t length) const {
  std::vector<StatePiece> pieces;
  for (std::size_t index = 0; index < chains_.size(); ++index) {
    const Chain& chain = chains_[index];
    std::size_t block = layout_.chains[index].first->first_visible(length) / kBlockPositions;
    for (; block * kBlockPositions < length; ++block)
      pieces.push_back(chain.blocks[block - chain.dropped]);
  }
  return pieces;
}

bool KvCache::adopt(std::size_t length, std::span<const StatePiece> pieces) {
  written_ = round_up(length, kBlockPositions);
  for (std::size_t index = 0; index < chains_.size(); ++index) {
    const CacheLayout::Chain& shape = layout_.chains[index];
    Chain& chain = chains_[index];
    chain.dropped = shape.first->first_visible(length) / kBlockPositions;
    for (; chain.end() * kBlockPositions < length; pieces = pieces.subspan(1)) {
      if (pieces.empty() || pieces[0]->bytes().size() != shape.block_bytes) return false;
      chain.blocks.push_back(pieces[0]);
    }
  }
  return pieces.empty();
}

bool KvCache::reaches(std::size_t position) const {
  for (std::size_t index = 0; index < chains_.size(); ++index) {
    const std::size_t seen = layout_.chains[index].first->first_visible(position);
    if (seen < chains_[index].dropped * kBlockPositions) return false;
  }
  return true;
}

void KvCache::truncate(std::size_t length) {
  for (Chain& chain : chains_) chain.drop_from(divide_up(length, kBlockPositions));
}

// A masked position weighs zero, but a failed step may have left a NaN there to be multiplied by
// it.
void KvCache::clear_from(std::size_t position) {
  const std::size_t first = position % kBlockPositions;
  if (first == 0 || written_ <= position) return;
  const std::size_t count = std::min(written_ - position, kBlockPositions - first);
  for (std::size_t index = 0; index < layout_.layers.size(); ++index) {
    const CacheLayout::Layer& layer = layout_.layers[index];
    for (std::size_t head = 0; head < layer.heads && !layer.is_encoders; ++head) {
      auto* floats = reinterpret_cast<float*>(block(index, head, position / kBlockPositions));
      float* value_scales = floats + kBlockPositions;
      std::fill_n(value_scales + first, count, 0.0F);
      if (layer.precision != CachePrecision::kF32) continue;
      float* values = value_scales + kBlockPositions * (1 + layer.head_dim);
      std::fill_n(values + first * layer.head_dim, count * layer.head_dim, 0.0F);
    }
  }
}

}  // namespace sedum
