// Keys and values in blocks of 64 positions. Each block is one mapping that holds every layer, so a
// session takes memory as it fills, and gives it straight back to the system.
#pragma once

#include <vector>

#include "backends/backend.h"
#include "graph/weights.h"
#include "kernels/table.h"
#include "platform/mapping.h"

namespace sedum {

struct CacheLayout {
  struct Layer {
    const AttentionKernels* kernels;
    std::size_t offset;  // In a block.
    std::size_t head_bytes;
    std::size_t heads;
    std::size_t head_dim;
  };
  std::vector<Layer> layers;
  std::size_t block_bytes = 0;

  CacheLayout(const Graph& graph, const Weights& weights, const Kernels& kernels);
};

class KvCache : public State {
 public:
  explicit KvCache(const CacheLayout& layout) : layout_(layout) {}

  Status reserve(std::size_t length);
  void truncate(std::size_t length) override;

  // Null past the last block.
  std::uint8_t* block(std::size_t layer, std::size_t head, std::size_t index) const {
    if (index >= blocks_.size()) return nullptr;
    const CacheLayout::Layer& place = layout_.layers[layer];
    return blocks_[index].data() + place.offset + head * place.head_bytes;
  }

 private:
  const CacheLayout& layout_;
  std::vector<Mapping> blocks_;
  std::size_t written_ = 0;  // No position from here on has been written since it was cleared.
};

}  // namespace sedum
