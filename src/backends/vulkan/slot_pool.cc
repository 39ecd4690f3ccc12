#include "backends/vulkan/slot_pool.h"

namespace sedum::vulkan {

SlotPool::Lease::~Lease() {
  const std::lock_guard lock(ledger->mutex);
  ledger->is_taken[number] = false;
}

std::size_t SlotPool::add_lane(std::size_t slot_bytes) {
  lanes_.emplace_back(slot_bytes, device_);
  return lanes_.size() - 1;
}

Range SlotPool::lane(std::size_t index) const {
  return {&lanes_[index].buffer, 0, lanes_[index].buffer.size()};
}

std::size_t SlotPool::slot_bytes() const {
  std::size_t bytes = 0;
  for (const Lane& lane : lanes_) bytes += lane.slot_bytes;
  return bytes;
}

std::size_t SlotPool::taken_slots() const {
  const std::lock_guard lock(ledger_->mutex);
  return std::count(ledger_->is_taken.begin(), ledger_->is_taken.end(), true);
}

// A lane at a time, so that only one is ever held twice.
Status SlotPool::grow(std::size_t slots) {
  std::size_t roomy = std::max(slots, capacity_ + capacity_ / 2);
  for (const Lane& lane : lanes_)
    roomy = std::min(roomy, device_.limits().maxStorageBufferRange / lane.slot_bytes);
  if (roomy < slots) {
    return fail(ErrorKind::kUnsupported,
                "a layer's state would pass the GPU's limit of {} MiB in one piece",
                device_.limits().maxStorageBufferRange >> 20);
  }
  release();
  // Slack is not worth losing the device for.
  if (!device_.reserve((roomy - capacity_) * slot_bytes() + capacity_ * lanes_[0].slot_bytes).ok())
    roomy = slots;
  for (Lane& lane : lanes_) {
    Buffer larger(device_);
    SEDUM_TRY(larger.reserve(roomy * lane.slot_bytes));
    const std::size_t kept = capacity_ * lane.slot_bytes;
    if (kept > 0) SEDUM_TRY(queue_.run(Copy{{&lane.buffer, 0, kept}, {&larger, 0, kept}}));
    lane.buffer.swap(larger);
  }
  // What was recorded last names buffers that have now changed places.
  ++device_.buffers_made;
  capacity_ = roomy;
  const std::lock_guard lock(ledger_->mutex);
  ledger_->is_taken.resize(capacity_);
  return {};
}

Result<std::vector<Slot>> SlotPool::take(std::size_t slots) {
  std::vector<Slot> taken;
  if (slots == 0) return taken;
  if (const std::size_t all = taken_slots() + slots; all > capacity_) SEDUM_TRY(grow(all));
  taken.reserve(slots);
  const std::lock_guard lock(ledger_->mutex);
  for (Count number = 0; taken.size() < slots; ++number) {
    if (ledger_->is_taken[number]) continue;
    const auto lease = std::make_shared<Lease>(ledger_, number);
    ledger_->is_taken[number] = true;
    taken.emplace_back(lease, &lease->number);
  }
  return taken;
}

Result<Slot> SlotPool::copy_of(const Slot& slot) {
  SEDUM_ASSIGN(const std::vector<Slot> fresh, take(1));
  std::vector<Command> copies;
  for (const Lane& lane : lanes_) {
    const auto place = [&](const Slot& own) {
      return Range{&lane.buffer, *own * lane.slot_bytes, lane.slot_bytes};
    };
    copies.emplace_back(Copy{place(slot), place(fresh[0])});
  }
  SEDUM_TRY(queue_.run(copies));
  return fresh[0];
}

void SlotPool::release() {
  if (taken_slots() > 0) return;
  for (Lane& lane : lanes_) lane.buffer.clear();
  capacity_ = 0;
}

}  // namespace sedum::vulkan
