// The CPU's KV cache, paged in blocks of 64 positions.
//
// Layers with the same window share a chain of blocks, each one mapping, so a session takes memory
// as it fills, and gives it straight back to the system. One buffer for the whole context was
// rejected, since sessions could not then share a prefix. A chain with a sliding window lets go of
// a block once no later step can see it. Sessions with the same start share its blocks, and
// whichever writes to a shared one copies it first.
//
// An encoder's caches are not chains. They lie in one mapping, a head's blocks end to end, and
// those that only their own layer reads take turns in one place.
#pragma once

#include <vector>

#include "backends/backend.h"
#include "backends/state_parts.h"
#include "graph/weights.h"
#include "kernels/table.h"
#include "platform/mapping.h"

namespace sedum {

struct CacheLayout {
  struct Layer {
    const AttentionKernels* kernels;
    CachePrecision precision;
    std::size_t chain;
    std::size_t offset;  // In a block, or in the mapping of an encoder's caches.
    std::size_t head_bytes;
    std::size_t heads;
    std::size_t head_dim;
    // It is in no chain. If it is transient too, it lives in scratch and has no offset here.
    bool is_encoders = false;
  };
  struct Chain {
    const KvCacheSpec* first;  // Of its layers, which all have that window.
    std::size_t block_bytes = 0;
  };
  std::vector<Layer> layers;
  std::vector<Chain> chains;
  std::size_t encoder_blocks = 0;  // For each head.
  std::size_t encoder_bytes = 0;

  // If there will be only one step, and no layer reads another's keys, they take turns in one
  // place.
  CacheLayout(const ModelGraphs& model, const Weights& weights, const Kernels& kernels,
              bool one_step);
};

class KvCache {
 public:
  explicit KvCache(const CacheLayout& layout) : layout_(layout), chains_(layout.chains.size()) {}

  // Makes room for a step over these positions.
  Status reserve(std::size_t first, std::size_t end);
  // Whether it has all that a query at `position` would see before itself.
  bool reaches(std::size_t position) const;

  Status reserve_encoder_caches();
  std::size_t growth_to_encode() const { return encoder_caches_ ? 0 : layout_.encoder_bytes; }

  // These are as in State.
  void truncate(std::size_t length);
  std::size_t growth(std::size_t first, std::size_t end) const;
  std::vector<StatePiece> pieces(std::size_t length) const;
  bool adopt(std::size_t length, std::span<const StatePiece> pieces);

  const CacheLayout& layout() const { return layout_; }

  // Null if there is no such block.
  std::uint8_t* block(std::size_t layer, std::size_t head, std::size_t index) const {
    const CacheLayout::Layer& place = layout_.layers[layer];
    if (place.is_encoders) {
      if (index >= layout_.encoder_blocks) return nullptr;
      return encoder_caches_->data() + place.offset +
             (head * layout_.encoder_blocks + index) * place.head_bytes;
    }
    const Chain& chain = chains_[place.chain];
    if (index < chain.dropped || index >= chain.end()) return nullptr;
    return chain.blocks[index - chain.dropped]->data() + place.offset + head * place.head_bytes;
  }

 private:
  using Chain = BlockChain<StatePiece>;

  void clear_from(std::size_t position);

  const CacheLayout& layout_;
  std::vector<Chain> chains_;
  StatePiece encoder_caches_;
  std::size_t written_ = 0;  // No position from here on has been written since it was cleared.
};

}  // namespace sedum
