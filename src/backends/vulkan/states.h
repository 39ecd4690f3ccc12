// Conversations on the device. They are kept as the CPU keeps its own: in chains of blocks, one for
// each window, which states share until one of them writes.
#pragma once

#include "backends/state_parts.h"
#include "backends/vulkan/slot_pool.h"

namespace sedum::vulkan {

// It refers only to the model, so it is harmless once the device has gone.
struct DeviceState : State {
  struct Chain : BlockChain<Slot> {
    const KvCacheSpec* first;  // Of its layers. If that is an encoder's, it has all its rows.
  };

  std::size_t reach(std::size_t length) const override;
  std::size_t truncate(std::size_t length) override;
  std::unique_ptr<State> share() const override;
  bool is_on_device() const override { return true; }

  std::vector<Chain> chains;
  std::optional<TwoCopies<Slot>> recurrences;
  std::size_t encoder_rows = 0;
};

// shaders/cache.glsl draws a slot.
struct CacheLayer {
  Count quad_words;
  bool uses_hadamard;
  Count quads;  // Of a head.
  std::size_t slot_bytes;
  std::optional<std::size_t> chain;  // Without one, it lasts only as long as its node runs.
  std::size_t key_lane = 0;          // The values' is the next.
};

class States {
 public:
  States(const AcceleratorContext& context, const Device& device, Queue& queue);

  std::unique_ptr<State> make() const { return blank_.share(); }
  // Gives the step's state slots of its own, wherever the step will write.
  Status reserve(const Step& step);
  void add_costs(Costs& costs, std::size_t max_rows) const;
  void release();

  const CacheLayer& layer(std::size_t cache) const { return layers_[cache]; }
  Range keys(const CacheLayer& layer) const { return pools_[*layer.chain].lane(layer.key_lane); }
  Range values(const CacheLayer& layer) const {
    return pools_[*layer.chain].lane(layer.key_lane + 1);
  }
  Range recurrence(std::size_t index) const { return recurrences_.lane(index); }

 private:
  Status reserve_chain(const Step& step, std::size_t index);

  const ModelGraphs& model_;
  DeviceState blank_;
  std::vector<CacheLayer> layers_;
  std::deque<SlotPool> pools_;  // For each chain.
  SlotPool recurrences_;
};

inline DeviceState& state_of(const Step& step) { return *static_cast<DeviceState*>(step.state); }

}  // namespace sedum::vulkan
