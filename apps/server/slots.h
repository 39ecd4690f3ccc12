// The requests that may compute at once, and the queue for them. A slot keeps its last session, so
// that what it computed serves the conversation's next turn, whichever slot that gets.
#pragma once

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <optional>

#include "server/model_shelf.h"

namespace sedum::server {

class Slots {
 public:
  class Slot {
   public:
    Session& session_for(const std::shared_ptr<const OpenModel>& model, std::size_t context);

   private:
    friend class Slots;
    std::shared_ptr<const OpenModel> model_;
    std::optional<Session> session_;
  };
  using Lease = std::shared_ptr<Slot>;

  explicit Slots(const Options& options);

  // Waits its turn. Gives null if the client goes meanwhile, and throws if the queue is full.
  Lease take(const std::function<bool()>& has_gone);
  // Refuses from now on, and waits until all that it has let in are done.
  void drain();
  bool is_draining() const;
  Json describe() const;

 private:
  Lease lease_idle_slot();

  const Options& options_;
  bool has_ceiling_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Slot> idle_;  // The least recently used first.
  std::list<Slot> busy_;
  std::list<int> waiting_;  // Only the places matter.
  bool is_draining_ = false;
};

}  // namespace sedum::server
