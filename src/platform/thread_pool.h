// Parallel loops cheap enough to run several times in each layer of a decode step.
//
// The process has one set of worker threads, which every model and conversion shares, so that two
// models never spin on the same cores. A ThreadPool is one user's handle on them. They serve one
// loop at a time, and a caller that finds them busy runs its loop alone. Making it wait was
// rejected, since one model's long step would then stall the others.
//
// Each worker starts on its own contiguous share, so that it reads weights as one stream, and then
// takes from the far end of the others'. A loop waits for its items and never for a thread: one
// that is asleep, descheduled or on a slow core just does less. A barrier would wait for it.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>

#include "base/result.h"
#include "platform/cores.h"

namespace sedum {

class ThreadPool {
 public:
  static constexpr std::size_t kMaxThreads = 256;

  // The count includes the calling thread. Zero means default_thread_count(). It has fewer if the
  // system refuses to start that many. The threads end with the last handle.
  static Result<std::unique_ptr<ThreadPool>> create(std::size_t threads);

  std::size_t size() const { return size_; }

  // How many of the threads take part, from the next loop on; the others sleep. Any thread may set
  // it. Zero, or more than there are, means all.
  std::size_t active() const { return active_.load(std::memory_order_relaxed); }
  void set_active(std::size_t threads) {
    active_ = threads == 0 || threads > size_ ? size_ : threads;
  }

  // Calls body(first, end, worker) on runs that cover the items below `count`, and returns when all
  // are done. The worker's number is below size(), and calls with the same number never overlap.
  // What a body throws is rethrown.
  template <typename Body>
  void for_runs(std::size_t count, const Body& body) {
    if (count == 0) return;
    if (count == 1 || active() == 1) return body(std::size_t{0}, count, std::size_t{0});
    run(count, &body,
        [](const void* context, std::size_t first, std::size_t end, std::size_t worker) {
          (*static_cast<const Body*>(context))(first, end, worker);
        });
  }

  // The same, with body(item, worker).
  template <typename Body>
  void for_each(std::size_t count, const Body& body) {
    for_runs(count, [&](std::size_t first, std::size_t end, std::size_t worker) {
      for (std::size_t item = first; item < end; ++item) body(item, worker);
    });
  }

 private:
  using Call = void (*)(const void* context, std::size_t first, std::size_t end,
                        std::size_t worker);
  class Workers;

  ThreadPool(std::shared_ptr<Workers> workers, std::size_t size)
      : workers_(std::move(workers)), size_(size), active_(size) {}

  void run(std::size_t count, const void* context, Call call);

  std::shared_ptr<Workers> workers_;
  std::size_t size_;
  std::atomic<std::size_t> active_;
};

}  // namespace sedum
