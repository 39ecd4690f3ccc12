// A reply that starts on the device, and is handed to the cloud if a rule or the evidence says so.
// The device's reply is only set aside then, so that it can go on if the cloud fails.
//
// Rules come first: privacy, the request's `route`, what only the device offers, and whether the
// cloud can be used. Otherwise the device's own evidence decides, stage by stage (see
// calibration.h). A short answer and a tool call are held back until they have been judged whole.
// Asking a second model was rejected, because it would cost a prefill of its own.
//
// Whatever the caller has been given since the last Restart is the start of one answer.
#pragma once

#include <deque>

#include "chat/reply.h"
#include "router/cloud_reply.h"
#include "router/router.h"

namespace sedum::router {

class RoutedReply : public EventSource {
 public:
  static Result<std::unique_ptr<RoutedReply>> start(std::shared_ptr<Router> router,
                                                    CloudAccess access,
                                                    const std::shared_ptr<Session>& session,
                                                    std::shared_ptr<const ChatRequest> request);

  Result<Event> next() override;
  void cancel() override;
  ReplyOrigin origin() const override;

 private:
  RoutedReply(std::shared_ptr<Router> router, CloudAccess access, std::shared_ptr<Session> session)
      : router_(std::move(router)), access_(std::move(access)), session_(std::move(session)) {}

  // Why the request must stay on the device, if it must.
  std::optional<Reason> reason_to_stay(const ChatRequest& request) const;
  Status advance();
  Status advance_on_device();
  Status keep_device_event(Event event);
  Status device_failed(const Error& error);
  Status advance_in_cloud();
  bool is_holding() const;
  bool has_whole_opening() const;
  std::optional<Reason> judge();
  std::optional<Reason> judge_at(Stage stage, bool is_last);
  Status note_sent();
  Status hand_off(Reason reason);
  Result<bool> has_consent();
  Status fall_back(const Reason& obstacle, const Error* cause = nullptr);
  void announce_restart();
  void finish(ChatResult result, ServedBy served_by);

  std::shared_ptr<Router> router_;
  CloudAccess access_;
  std::shared_ptr<Session> session_;            // Until the reply is over.
  std::shared_ptr<const ChatRequest> request_;  // While it may be handed off.
  std::shared_ptr<const Calibration> calibration_;
  bool is_private_ = false;
  bool may_restart_ = false;
  bool may_call_ = false;
  bool shows_sent_ = false;
  bool gives_confidence_ = false;
  std::atomic<bool> cancelled_ = false;

  Evidence evidence_;
  std::unique_ptr<Reply> device_;  // Null if the device refused the request.
  std::optional<Error> refusal_;   // Why it did, or why it failed later.
  Reservation device_events_room_;
  std::size_t device_events_bytes_ = 0;
  std::vector<Event> device_events_;
  std::size_t device_given_ = 0;  // How many of those the caller has.

  bool is_judging_ = false;  // Whether the device's reply may yet be handed off.
  bool has_judged_prompt_ = false;
  bool has_judged_opening_ = false;
  bool has_call_ = false;  // One that is held until it has been judged.
  bool is_device_done_ = false;
  std::optional<float> confidence_;
  Reason reason_;
  bool must_hand_off_ = false;
  std::optional<CloudReply> cloud_;
  bool cloud_has_given_ = false;
  bool has_fallen_back_ = false;
  std::optional<RequestBody> sent_;

  std::deque<Event> events_;
  std::optional<Error> failure_;
};

}  // namespace sedum::router
