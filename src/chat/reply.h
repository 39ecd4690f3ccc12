// One reply on the device: prefill, and then sampling and decoding, a token at a time.
//
// It is computed as its events are pulled. The caller's thread does the work, so there is no queue
// to outrun and no callback to re-enter, as there would be with a thread of its own. Each step may
// also check draft tokens (speculation.h), and tokens that a grammar forces are fed without
// sampling.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <string>

#include "chat/attempts.h"
#include "chat/evidence.h"
#include "chat/prepared_request.h"
#include "chat/reply_output.h"
#include "chat/sampler.h"
#include "chat/speculation.h"
#include "constraints/constraint.h"
#include "platform/reservation.h"
#include "runtime/session.h"

namespace sedum {

class Reply : public EventSource {
 public:
  // It holds the session until it is done, has failed or is destroyed. It lets go of the request
  // once that is tokenized. `evidence` is filled in as the reply goes, for a router.
  static Result<std::unique_ptr<Reply>> start(Session::Lease session,
                                              std::shared_ptr<const ChatRequest> request,
                                              Evidence* evidence = nullptr);

  Result<Event> next() override;
  void cancel() override { cancelled_ = true; }
  ReplyOrigin origin() const override { return {.is_private = request_.is_private}; }
  // Frees the session now, for a caller that wants no more events.
  void abandon();

 private:
  using Clock = std::chrono::steady_clock;

  Reply(Session::Lease session, SharedReservation room, PreparedRequest request,
        Clock::time_point started);

  Status begin_attempt(Rules rules);
  Status retry();
  Status advance();
  Status prefill();
  Status feed_prompt();
  Status decode();
  std::size_t known_tokens() const { return request_.prompt.tokens.size() + completion_tokens_; }
  bool records_answer() const { return recorder_ && recorder_->evidence().wants_answer; }
  void record_token(std::span<const float> logits, const Sampler::Filter& allows);
  Result<Token> pick(std::span<float> logits, std::optional<Token> forced);
  void report_logprobs(std::span<const float> logits, Token token);
  Result<bool> take(Token token);
  Status reserve_ahead();
  Status check_answer(const Answer& answer) const;
  Answer close_answer(FinishReason reason);
  Status check_calls();
  Status finish_or_retry();
  void finish(FinishReason reason);
  void conclude(Answer answer, const Status& validation);
  void release();

  Session::Lease session_;  // Null once the reply is over.
  SharedReservation room_;  // After the session, which keeps its model alive.
  Reservation memory_;  // For what grows with the tokens, and for rows of logits beyond `room_`.
  PreparedRequest request_;
  OutputStream::Options stream_;
  std::optional<Attempts> attempts_;
  std::optional<Sampler> sampler_;
  ReplyOutput output_{{}};
  std::string markup_;  // The control tokens that a reply with no constraint shows.
  std::unique_ptr<Constraint> constraint_;
  std::optional<EvidenceRecorder> recorder_;
  std::optional<Speculation> speculation_;
  std::vector<Token> unfed_;   // The last tokens of the reply, which no logits have followed yet.
  std::vector<Token> draft_;   // Fed by the last step of decoding, after the tokens that it had.
  std::vector<float> logits_;  // A row before each draft token, and one after the last.
  std::size_t row_ = 0;        // The row to pick from next.
  std::atomic<bool> cancelled_ = false;
  std::optional<Error> failure_;

  std::size_t cached_tokens_ = 0;
  std::size_t completion_tokens_ = 0;
  std::size_t accepted_draft_tokens_ = 0;
  std::size_t forced_tokens_ = 0;

  Clock::time_point started_;
  Clock::duration first_token_time_{};
  Clock::duration prefill_time_{};
  Clock::duration decode_time_{};  // Without the time that the caller spent between events.
};

}  // namespace sedum
