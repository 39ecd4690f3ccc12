// One reply, computed as its events are pulled. The caller's thread does the work, so there is no
// queue to outrun and no callback to re-enter.
#pragma once

#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <string>

#include "runtime/session.h"
#include "tasks/drafter.h"
#include "tasks/request.h"
#include "tasks/sampler.h"
#include "text/output_stream.h"

namespace sedum {

struct Event {
  // The numbers are those of sedum_event_kind in the C ABI.
  enum class Kind { kDone = 0, kText = 1, kReasoning = 2, kLogprobs = 3 };
  Kind kind;
  std::string data;
};

class Reply {
 public:
  // The session is busy until the reply is done, has failed or is destroyed.
  static Result<std::unique_ptr<Reply>> start(const std::shared_ptr<Session>& session,
                                              std::string_view request_json);

  // The last event or error is repeated.
  Result<Event> next();
  // Safe from any thread and from a signal handler.
  void cancel() { cancelled_ = true; }

 private:
  using Clock = std::chrono::steady_clock;

  Reply(Session::Lease session, Residency::Claim room, Request request, Clock::time_point started);

  Status advance();
  Status prefill();
  Status decode();
  std::size_t known_tokens() const { return request_.tokens.size() + completion_tokens_; }
  Token pick(std::span<float> logits);
  std::string_view text_of(Token token);
  void publish(std::vector<Piece>& pieces);
  void finish(std::string_view reason);
  void let_go();

  Session::Lease session_;  // Null once the reply is over.
  Residency::Claim room_;   // After the session, which keeps its model alive.
  Request request_;
  Sampler sampler_;
  OutputStream stream_;
  std::optional<Drafter> drafter_;
  std::vector<Token> fed_;  // By the last step of decoding: the last token, and guesses after it.
  std::vector<float> logits_;  // A row for each of them.
  std::size_t row_ = 0;        // The row to pick from next.
  std::size_t guessed_tokens_ = 0;
  std::atomic<bool> cancelled_ = false;

  std::deque<Event> events_;
  std::optional<Error> failure_;
  std::string text_;
  std::string reasoning_;
  std::optional<Token> last_token_;
  bool drop_leading_space_;
  std::size_t cached_tokens_ = 0;
  std::size_t completion_tokens_ = 0;

  Clock::time_point started_;
  Clock::duration first_token_time_{};
  Clock::duration prefill_time_{};
  Clock::duration decode_time_{};  // Without the time that the caller spent between events.
};

}  // namespace sedum
