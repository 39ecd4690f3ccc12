// The queue of requests, which run in order of arrival and up to --parallel at once.
//
// A request holds a slot from when it joins the queue until its response is written. Unlike a slot
// in llama.cpp's server, it owns no KV cache: those belong to conversations (session_cache.h), so
// memory is taken only as it is used.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>

#include "server/model_registry.h"

namespace sedum::server {

class Slots {
 public:
  class Slot {
   public:
    std::shared_ptr<const OpenModel> model;  // It is not closed while this holds it.

   private:
    friend class Slots;
    bool is_running_ = false;
    bool is_exclusive_ = false;
    bool has_shared_ = false;  // Another request has run at the same time.
  };
  // Free a request's memory before its lease, since the next request counts on that memory.
  using Lease = std::shared_ptr<Slot>;

  explicit Slots(const Options& options) : options_(options) {}

  // Waits its turn. Throws if the queue is full, or if the client goes meanwhile.
  Lease take(const std::function<bool()>& is_abandoned);
  // Goes back to its place in the queue until nothing else runs, and then keeps all others waiting.
  // Later requests cannot pass it, so it cannot starve. The caller must hold no memory meanwhile.
  void wait_until_alone(Slot& slot, const std::function<bool()>& is_abandoned);
  bool has_run_alone(const Slot& slot) const;

  // Refuses from now on, and waits until all that it has let in are done.
  void drain();
  bool is_draining() const;
  Json describe() const;

 private:
  std::size_t running() const;
  bool may_run(const Slot& slot) const;
  void wait_to_run(Slot& slot, const std::function<bool()>& is_abandoned);

  const Options& options_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Slot> slots_;  // Those that run and those that wait, the oldest first.
  bool is_draining_ = false;
};

}  // namespace sedum::server
