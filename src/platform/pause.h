// Lets an app suspend inference while the device is hot or the app is in the background.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>

namespace sedum {

inline bool is_set(const std::atomic<bool>* flag) {
  return flag != nullptr && flag->load(std::memory_order_relaxed);
}

// Cancelling must be safe in a signal handler, so it cannot notify, and the flag is polled.
template <typename Condition>
void wait_or_cancel(std::condition_variable& changed, std::unique_lock<std::mutex>& lock,
                    const std::atomic<bool>* cancelled, const Condition& condition) {
  if (cancelled == nullptr) return changed.wait(lock, condition);
  while (!condition() && !is_set(cancelled)) changed.wait_for(lock, std::chrono::milliseconds(25));
}

class Pause {
 public:
  void set(bool paused) {
    const std::lock_guard lock(mutex_);
    paused_ = paused;
    changed_.notify_all();
  }

  bool is_on() const { return is_set(&paused_); }

  // Sleeps until the pause ends or `cancelled` is set.
  void wait_out(const std::atomic<bool>* cancelled) {
    if (!is_set(&paused_)) return;
    std::unique_lock lock(mutex_);
    wait_or_cancel(changed_, lock, cancelled, [&] { return !paused_; });
  }

 private:
  std::atomic<bool> paused_ = false;
  std::mutex mutex_;
  std::condition_variable changed_;
};

}  // namespace sedum
