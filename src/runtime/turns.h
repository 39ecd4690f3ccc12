// A lock that is granted in the order asked for. With a plain mutex, a session in a long prefill
// takes it straight back after each step, and the others stand still.
#pragma once

#include <atomic>
#include <condition_variable>
#include <list>
#include <mutex>

#include "platform/pause.h"

namespace sedum {

class Turns {
 public:
  // Waits for its turn, or until `cancelled` is set, and holds it for its lifetime.
  class Turn {
   public:
    Turn(Turns& turns, const std::atomic<bool>* cancelled) : turns_(turns) {
      std::unique_lock lock(turns.mutex_);
      turns.queue_.push_back(this);
      wait_or_cancel(turns.changed_, lock, cancelled, [&] { return turns.queue_.front() == this; });
      granted_ = turns.queue_.front() == this;
    }
    Turn(const Turn&) = delete;
    Turn& operator=(const Turn&) = delete;

    ~Turn() {
      const std::lock_guard lock(turns_.mutex_);
      turns_.queue_.remove(this);
      turns_.changed_.notify_all();
    }

    bool granted() const { return granted_; }

   private:
    Turns& turns_;
    bool granted_;
  };

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<const Turn*> queue_;
};

}  // namespace sedum
