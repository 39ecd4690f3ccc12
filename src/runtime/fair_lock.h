// A lock that is granted in the order asked for. With a plain mutex, a session in a long prefill
// takes it straight back after each step, and the others stand still.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>

#include "platform/pause.h"

namespace sedum {

class FairLock {
 public:
  // Waits for its turn, or until `cancelled` is set, and holds it for its lifetime.
  class Guard {
   public:
    Guard(FairLock& fair_lock, const std::atomic<bool>* cancelled) : fair_lock_(fair_lock) {
      std::unique_lock lock(fair_lock.mutex_);
      fair_lock.queue_.push_back(this);
      wait_or_cancel(fair_lock.changed_, lock, cancelled,
                     [&] { return fair_lock.queue_.front() == this; });
      granted_ = fair_lock.queue_.front() == this;
    }
    Guard(const Guard&) = delete;
    Guard& operator=(const Guard&) = delete;

    ~Guard() {
      const std::lock_guard lock(fair_lock_.mutex_);
      fair_lock_.queue_.remove(this);
      fair_lock_.changed_.notify_all();
    }

    bool granted() const { return granted_; }

   private:
    FairLock& fair_lock_;
    bool granted_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<const Guard*> queue_;
};

}  // namespace sedum
