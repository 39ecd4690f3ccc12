#include "server/slots.h"

#include <fmt/format.h>

#include <chrono>

namespace sedum::server {

Session& Slots::Slot::session_for(const std::shared_ptr<const OpenModel>& model,
                                  std::size_t context) {
  if (!session_ || model_ != model) {
    // One --context serves models whose own limits differ.
    session_.emplace(model->model, SessionOptions{std::min<std::size_t>(
                                       context, model->description["context_length"])});
    model_ = model;
  }
  return *session_;
}

Slots::Slots(const Options& options)
    : options_(options),
      has_ceiling_(Json::parse(describe_device())["memory"]["ceiling_bytes"] != 0),
      idle_(options.parallel) {}

Slots::Lease Slots::take(const std::function<bool()>& has_gone) {
  constexpr std::chrono::milliseconds kLookEvery(50);
  std::unique_lock lock(mutex_);
  if (is_draining_) throw ApiError(503, "the server is shutting down", "shutting_down");
  if (waiting_.size() >= options_.queue + idle_.size()) {
    throw ApiError(429,
                   fmt::format("the server is busy: {} requests are running and {} are waiting",
                               busy_.size(), waiting_.size()),
                   "rate_limit_exceeded");
  }
  const auto place = waiting_.insert(waiting_.end(), 0);
  const auto is_turn = [&] { return place == waiting_.begin() && !idle_.empty(); };
  while (!is_turn() && !has_gone()) changed_.wait_for(lock, kLookEvery);
  const bool has_turn = is_turn();
  waiting_.erase(place);
  changed_.notify_all();
  return has_turn ? lease_idle_slot() : nullptr;
}

Slots::Lease Slots::lease_idle_slot() {
  // Under a ceiling, old conversations would take the room of this one, so only the last is kept.
  const auto slot = has_ceiling_ ? std::prev(idle_.end()) : idle_.begin();
  busy_.splice(busy_.end(), idle_, slot);
  if (has_ceiling_) {
    for (Slot& other : idle_) other.session_.reset();
  }
  return {&*slot, [this, slot](Slot* /*slot*/) {
            const std::lock_guard lock(mutex_);
            idle_.splice(idle_.end(), busy_, slot);
            changed_.notify_all();
          }};
}

void Slots::drain() {
  std::unique_lock lock(mutex_);
  is_draining_ = true;
  changed_.wait(lock, [&] { return busy_.empty() && waiting_.empty(); });
}

bool Slots::is_draining() const {
  const std::lock_guard lock(mutex_);
  return is_draining_;
}

Json Slots::describe() const {
  const std::lock_guard lock(mutex_);
  return {{"active", busy_.size()}, {"queued", waiting_.size()}};
}

}  // namespace sedum::server
