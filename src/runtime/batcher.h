// Joins the decoding steps that different threads ask for, so that they share a pass over the
// weights. There is no thread of its own: the first to arrive leads, and runs the steps of all.
#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "backends/backend.h"
#include "runtime/fair_lock.h"

namespace sedum {

class Batcher {
 public:
  static constexpr std::size_t kMaxRows = 24;

  // `run` is called with the lock held, and does not throw.
  Batcher(FairLock& fair_lock, const Pause& pause, std::function<Status(std::span<const Step>)> run)
      : fair_lock_(fair_lock), pause_(pause), run_(std::move(run)) {}

  Status run(const Step& step);

 private:
  using Clock = std::chrono::steady_clock;

  struct Member {
    const Step& step;
    bool taken = false;
    std::optional<Status> result;
  };

  Status lead(Member& leader, std::unique_lock<std::mutex>& lock);

  FairLock& fair_lock_;
  const Pause& pause_;
  std::function<Status(std::span<const Step>)> run_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::condition_variable arrived_;
  std::list<Member*> waiting_;
  bool led_ = false;
  std::size_t expected_ = 1;  // How many were decoding when the last batch ended.
  Clock::duration patience_{};
};

}  // namespace sedum
