// The memory of states. A slot is the same place in each of a pool's lanes: one block of every
// layer's keys and values, or every layer's recurrence. A lane is one buffer, so a single binding
// serves rows from any number of conversations.
#pragma once

#include <deque>
#include <mutex>

#include "backends/vulkan/queue.h"

namespace sedum::vulkan {

// Its number. It can be let go of on any thread, and after the device has gone.
using Slot = std::shared_ptr<const Count>;

class SlotPool {
 public:
  SlotPool(const Device& device, Queue& queue) : device_(device), queue_(queue) {}

  // Returns the lane's number.
  std::size_t add_lane(std::size_t slot_bytes);
  Range lane(std::size_t index) const;
  std::size_t slot_bytes() const;

  // Their content is arbitrary.
  Result<std::vector<Slot>> take(std::size_t slots);
  Result<Slot> copy_of(const Slot& slot);
  // Gives its memory back, if no slot is in use.
  void release();

 private:
  struct Lane {
    Lane(std::size_t bytes, const Device& device) : slot_bytes(bytes), buffer(device) {}

    std::size_t slot_bytes;
    Buffer buffer;
  };
  struct Ledger {
    std::mutex mutex;
    std::vector<bool> is_taken;
  };

  struct Lease {
    Lease(std::shared_ptr<Ledger> owner, Count slot) : ledger(std::move(owner)), number(slot) {}
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    std::shared_ptr<Ledger> ledger;
    Count number;
  };

  std::size_t taken_slots() const;
  Status grow(std::size_t slots);

  const Device& device_;
  Queue& queue_;
  std::deque<Lane> lanes_;
  std::size_t capacity_ = 0;
  std::shared_ptr<Ledger> ledger_ = std::make_shared<Ledger>();
};

}  // namespace sedum::vulkan
