// Memory that a reply holds only to be faster, and that any thread may take away when room is
// short.
#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <memory>
#include <mutex>
#include <thread>

namespace sedum {

class Dispensable {
 public:
  // All that one model's replies hold.
  class List {
   public:
    // It does not wait. What is in use is freed when that use ends.
    void free_all() {
      const std::lock_guard lock(mutex_);
      for (Dispensable* each : members_) {
        each->is_wanted_back_ = true;
        each->free_if_wanted();
      }
    }

   private:
    friend class Dispensable;
    std::mutex mutex_;
    std::list<Dispensable*> members_;
  };

  // `free` may be called more than once, and never during a use.
  Dispensable(List& list, std::function<void()> free) : list_(list), free_(std::move(free)) {
    const std::lock_guard lock(list_.mutex_);
    list_.members_.push_back(this);
  }
  Dispensable(const Dispensable&) = delete;
  Dispensable& operator=(const Dispensable&) = delete;
  ~Dispensable() {
    const std::lock_guard lock(list_.mutex_);
    list_.members_.remove(this);
  }

  template <typename Body>
  auto use(const Body& body) {
    while (is_busy_.exchange(true)) std::this_thread::yield();
    const auto end = [](Dispensable* self) {
      self->is_busy_ = false;
      self->free_if_wanted();
    };
    const std::unique_ptr<Dispensable, decltype(end)> ending(this, end);
    return body();
  }

 private:
  void free_if_wanted() {
    if (!is_wanted_back_ || is_busy_.exchange(true)) return;
    is_wanted_back_ = false;
    free_();
    is_busy_ = false;
  }

  List& list_;
  std::function<void()> free_;
  // Not a mutex, since the thread that holds it may be the one that finds room to be short.
  std::atomic<bool> is_busy_ = false;
  std::atomic<bool> is_wanted_back_ = false;
};

}  // namespace sedum
