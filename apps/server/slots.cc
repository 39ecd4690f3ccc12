#include "server/slots.h"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>

namespace sedum::server {

std::size_t Slots::running() const { return std::ranges::count(slots_, true, &Slot::is_running_); }

bool Slots::may_run(const Slot& slot) const {
  const auto excludes = [&](const Slot& other) {
    return other.is_running_ && (other.is_exclusive_ || slot.is_exclusive_);
  };
  return &*std::ranges::find(slots_, false, &Slot::is_running_) == &slot &&
         running() < options_.parallel && std::ranges::none_of(slots_, excludes);
}

void Slots::wait_to_run(Slot& slot, const std::function<bool()>& is_abandoned) {
  constexpr std::chrono::milliseconds kPollInterval(50);
  std::unique_lock lock(mutex_);
  while (!may_run(slot)) {
    if (is_abandoned()) throw ApiError::client_gone();
    changed_.wait_for(lock, kPollInterval);
  }
  slot.has_shared_ = running() > 0;
  for (Slot& other : slots_) other.has_shared_ |= other.is_running_;
  slot.is_running_ = true;
  changed_.notify_all();
}

Slots::Lease Slots::take(const std::function<bool()>& is_abandoned) {
  std::unique_lock lock(mutex_);
  if (is_draining_) throw ApiError(503, "the server is shutting down", "shutting_down");
  if (slots_.size() >= options_.parallel + options_.queue) {
    throw ApiError(429,
                   fmt::format("the server is busy: {} requests are running and {} are waiting",
                               running(), slots_.size() - running()),
                   "rate_limit_exceeded");
  }
  const auto place = slots_.emplace(slots_.end());
  lock.unlock();
  Lease lease(&*place, [this, place](Slot* slot) {
    slot->model.reset();
    const std::lock_guard leaving(mutex_);
    slots_.erase(place);
    changed_.notify_all();
  });
  wait_to_run(*lease, is_abandoned);
  return lease;
}

void Slots::wait_until_alone(Slot& slot, const std::function<bool()>& is_abandoned) {
  slot.model.reset();
  {
    const std::lock_guard lock(mutex_);
    slot.is_running_ = false;
    slot.is_exclusive_ = true;
    changed_.notify_all();
  }
  wait_to_run(slot, is_abandoned);
}

bool Slots::has_run_alone(const Slot& slot) const {
  const std::lock_guard lock(mutex_);
  return !slot.has_shared_;
}

void Slots::drain() {
  std::unique_lock lock(mutex_);
  is_draining_ = true;
  changed_.wait(lock, [&] { return slots_.empty(); });
}

bool Slots::is_draining() const {
  const std::lock_guard lock(mutex_);
  return is_draining_;
}

Json Slots::describe() const {
  const std::lock_guard lock(mutex_);
  return {{"active", running()}, {"queued", slots_.size() - running()}};
}

}  // namespace sedum::server
