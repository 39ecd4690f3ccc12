// Keys and values in blocks of 64 positions. Layers with the same window share a chain of blocks,
// each one mapping, so a session takes memory as it fills, and gives it straight back to the
// system. A chain with a window is a ring: it lets go of a block once no later step can see it.
#pragma once

#include <deque>
#include <vector>

#include "backends/backend.h"
#include "backends/recurrent_state.h"
#include "graph/weights.h"
#include "kernels/table.h"
#include "platform/mapping.h"

namespace sedum {

struct CacheLayout {
  struct Layer {
    const AttentionKernels* kernels;
    std::size_t chain;
    std::size_t offset;  // In a block.
    std::size_t head_bytes;
    std::size_t heads;
    std::size_t head_dim;
  };
  struct Chain {
    const CacheSpec* first;  // Of its layers, which all have that window.
    std::size_t block_bytes = 0;
  };
  std::vector<Layer> layers;
  std::vector<Chain> chains;

  // If there will be only one step, and no layer reads another's keys, they take turns in one
  // place.
  CacheLayout(const Graph& graph, const Weights& weights, const Kernels& kernels, bool one_step);
};

class KvCache {
 public:
  explicit KvCache(const CacheLayout& layout) : layout_(layout), chains_(layout.chains.size()) {}

  // Makes room for a step over these positions.
  Status reserve(std::size_t first, std::size_t end);
  // Whether it has all that a query at `position` would see before itself.
  bool reaches(std::size_t position) const;
  void truncate(std::size_t length);

  // Null if there is no such block.
  std::uint8_t* block(std::size_t layer, std::size_t head, std::size_t index) const {
    const CacheLayout::Layer& place = layout_.layers[layer];
    const Chain& chain = chains_[place.chain];
    if (index < chain.dropped || index >= chain.dropped + chain.blocks.size()) return nullptr;
    return chain.blocks[index - chain.dropped].data() + place.offset + head * place.head_bytes;
  }

 private:
  struct Chain {
    std::size_t dropped = 0;
    std::deque<Mapping> blocks;
  };

  const CacheLayout& layout_;
  std::vector<Chain> chains_;
  std::size_t written_ = 0;  // No position from here on has been written since it was cleared.
};

struct CpuState : State {
  CpuState(const Graph& graph, const CacheLayout& layout) : cache(layout), recurrences(graph) {}

  std::size_t truncate(std::size_t length) override {
    length = recurrences.truncate(length);
    if (!cache.reaches(length)) length = recurrences.truncate(0);
    cache.truncate(length);
    return length;
  }

  KvCache cache;
  RecurrentState recurrences;
};

}  // namespace sedum
