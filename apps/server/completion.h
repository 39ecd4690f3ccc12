// One request for a completion, from its body to its last byte.
//
// A reply that runs out of memory is begun again once there is room. The engine gives the same
// tokens for the same seed, so a stream skips those that it has already sent and then goes on.
#pragma once

#include <functional>
#include <mutex>
#include <optional>

#include "server/dialects/dialect.h"
#include "server/request_body.h"

namespace sedum::server {

class CompletionJob {
 public:
  CompletionJob(Resources& resources, std::unique_ptr<Dialect> dialect, RequestBody body,
                std::string bearer_token, std::function<bool()> is_abandoned);
  CompletionJob(const CompletionJob&) = delete;
  CompletionJob& operator=(const CompletionJob&) = delete;
  ~CompletionJob();

  // Waits its turn and starts the first choice, so that a fault in the request is thrown before
  // anything is sent.
  void start();
  bool streams() const { return request_.streams; }
  const char* stream_type() const { return dialect_->stream_type(); }

  ReservedText whole();
  Slots::Lease take_slot() { return std::move(slot_); }
  // Errors are part of the stream. `write` says whether it could.
  void stream(const std::function<bool(std::string_view)>& write);

 private:
  // The events of the current choice that a response has been given.
  struct Progress {
    void add(const Event& event);
    bool operator==(const Progress&) const = default;

    std::size_t events = 0;
    std::size_t hash = 0;
  };

  void read_body();
  Capabilities needs() const;
  void retry_until_it_fits(const std::function<void()>& attempt);
  void try_once(const std::function<void()>& attempt);
  void acquire();
  void release();
  void let_model_go();
  void set_reply(std::optional<Reply> reply);
  Reply generate();
  Reply generate_by(const std::string& route);
  void cancel_if_abandoned();
  void run_choices(ResponseWriter& response);
  void run_choice(ResponseWriter& response);
  void claim_session();
  void finish_choice(ResponseWriter& response, const Event& done);
  Event next_event();

  Resources& resources_;
  const Options& options_;
  std::unique_ptr<Dialect> dialect_;
  RequestBody body_;
  std::string bearer_token_;
  std::function<bool()> is_abandoned_;
  std::uint64_t
      own_seed_;  // If the request has none, so that another attempt gives the same reply.

  Slots::Lease slot_;
  MemoryReservation memory_;
  CompletionRequest request_{};
  bool has_request_ = false;
  std::optional<CachedSession> session_;
  std::mutex reply_mutex_;  // The watching thread cancels the reply.
  std::optional<Reply> reply_;

  std::size_t choice_ = 0;
  bool has_started_choice_ = false;
  bool is_finished_ = false;
  bool has_begun_ = false;         // Some attempt has given an event.
  bool may_fill_ceiling_ = false;  // It runs alone, in a context as long as the ceiling allows.
  Progress delivered_;
  PrivateReplyRecorder private_reply_{resources_.private_history, bearer_token_};
};

}  // namespace sedum::server
