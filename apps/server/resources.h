// What requests share, and how they share it under a memory ceiling.
//
// Nobody knows beforehand what a request will need, since that depends on its images, its grammar
// and how long its reply turns out. So a request simply tries. If the ceiling refuses it, it frees
// all that it holds, and idle sessions and models make way, the least recently used first. If that
// is not enough, it waits to run alone. Only a refusal then is final. Because a request that waits
// holds nothing, requests cannot deadlock.
#pragma once

#include <atomic>

#include "common/memory_ceiling.h"
#include "server/request_body.h"
#include "server/response_store.h"
#include "server/session_cache.h"
#include "server/slots.h"
#include "server/watchdog.h"

namespace sedum::server {

// How many connections are served at once under a ceiling, which may be zero for none. Their memory
// is reserved at the start, since a connection that only waits could not give its share back.
std::size_t most_connections(const Options& options, std::size_t ceiling);

class Resources {
 public:
  Resources(const Options& server_options, std::vector<NamedModel> models);

  // Calls `attempt` until the ceiling lets it finish. It must free what it holds when it throws,
  // but for the slot's model.
  void retry_until_it_fits(Slots::Slot& slot, const std::function<bool()>& is_abandoned,
                           const std::function<void()>& attempt);
  // Refuses a body that could not be parsed even alone, before it queues or evicts any cache.
  void refuse_if_never_fits(const RequestBody& body, Task task) const;
  // A refusal of a large body names a ceiling for one step of reading it. This names one for the
  // whole request, on whichever model it turns out to ask for. Other errors are returned unchanged.
  Exception refusal_of_body(const Exception& error, const RequestBody& body, Task task) const;
  // Frees what is idle until the model's replies can grow a while, so that they need not try again.
  void make_room_to_grow(const OpenModel& model);
  // Whether anything but the request itself takes room under the ceiling.
  bool could_free_more(const Slots::Slot& slot) const;
  // True only if the ceiling's refusal proves it. `model` may be null.
  bool could_never_fit(const Exception& refusal, const OpenModel* model) const;

  std::shared_ptr<const OpenModel> open_model(const std::string& name, const Capabilities& needs);
  void close_changed_models();
  // With its conversations, unless a request uses it before then.
  void close_after(const std::string& model_id, double seconds);
  // The conversation's own session, or a new one. It is to hold about `tokens`, if the ceiling and
  // the model allow.
  CachedSession open_session(const std::shared_ptr<const OpenModel>& model,
                             const Conversation& conversation, std::size_t tokens);
  // Where the ceiling has set the context, this makes the library's refusal name one that would do.
  Exception explain_full_context(const Exception& error, const OpenModel& model) const;

  const Options& options;
  ModelRegistry registry;
  SessionCache sessions;
  ResponseStore responses;
  PrivateHistory private_history;  // It stays empty unless there is a cloud.
  Slots slots;
  std::atomic<std::size_t> pulls = 0;
  std::atomic<std::size_t> listeners = 0;        // Live transcriptions.
  std::atomic<std::size_t> sessions_in_use = 0;  // Of those that will be kept.

 private:
  bool keeps_anything_else() const;
  bool free_something_idle();
  void close_expired_models();
  Exception final_refusal(const Exception& refusal) const;

  MemoryReservation standing_memory_;  // For its code and its connections.
  std::once_flag has_expiries_;
  std::optional<Watchdog> expiries_;  // Last, since it uses the rest.
};

}  // namespace sedum::server
