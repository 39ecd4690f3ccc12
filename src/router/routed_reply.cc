#include "router/routed_reply.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace sedum::router {
namespace {

// Why the cloud is asked, if the device refuses a request that is well formed.
std::optional<Reason> beyond_device(const Error& error) {
  switch (error.kind) {
    case ErrorKind::kInvalidArgument:
      return Reason{"device_refused", "the device cannot take the request: " + error.message};
    case ErrorKind::kContextFull:
      return Reason{"too_long", "the request is too long for the device's context"};
    case ErrorKind::kUnsupported:
      return Reason{"unsupported_input", "the device's model cannot take this input"};
    case ErrorKind::kOutOfMemory:
      return Reason{"no_memory", "the device has no memory for the request"};
    default:
      return std::nullopt;
  }
}

bool has_attachment(const ChatRequest& request) {
  return std::ranges::any_of(request.messages, &Content::has_attachment, &Message::content);
}

// Each image's base64 becomes an ellipsis. A quote within a text is escaped, so no text can match.
void drop_pixels(std::string& body) {
  constexpr std::string_view kImage = R"("image_url":{"url":"data:)";
  for (std::size_t place = 0; (place = body.find(kImage, place)) != std::string::npos;) {
    place = body.find(',', place) + 1;
    body.replace(place, body.find('"', place) - place, "…");
  }
  body.shrink_to_fit();
}

}  // namespace

Result<std::unique_ptr<RoutedReply>> RoutedReply::start(
    std::shared_ptr<Router> router, CloudAccess access, const std::shared_ptr<Session>& session,
    std::shared_ptr<const ChatRequest> request) {
  const bool wants_cloud = request->route == RoutePolicy::kCloud;
  // Before privacy is judged, so that no private reply of this session can end unnoticed.
  SEDUM_ASSIGN(Session::Lease lease, Session::lease(session));
  std::unique_ptr<RoutedReply> reply(
      new RoutedReply(std::move(router), std::move(access), session));
  reply->is_private_ = request->is_private(session->private_replies());
  if (wants_cloud && !reply->is_private_ && !suits_cloud(*request)) {
    return fail(ErrorKind::kInvalidArgument,
                "`route` is \"cloud\", which takes no raw prompt, regex, grammar, logit_bias, "
                "ignore_eos or image handle");
  }
  if (wants_cloud && !reply->is_private_ && reply->router_->cloud().settings().is_absent)
    return fail(ErrorKind::kInvalidArgument, "`route` is \"cloud\", but no cloud is configured");
  reply->may_restart_ = request->may_restart;
  reply->may_call_ = !request->answer.callable.empty();
  reply->shows_sent_ = request->shows_sent;
  // No calibration has seen a raw prompt, a picture, a sound or an adapter.
  const bool is_covered =
      !request->messages.empty() && !has_attachment(*request) && request->options.adapter.empty();
  const std::optional<Reason> stay = reply->reason_to_stay(*request);
  if (!stay) reply->request_ = request;

  Result<std::unique_ptr<Reply>> device =
      Reply::start(std::move(lease), std::move(request), &reply->evidence_);
  if (device.ok()) {
    reply->device_ = *std::move(device);
    reply->must_hand_off_ = !stay && wants_cloud;
    reply->is_judging_ = !stay && !wants_cloud;
    reply->reason_ =
        stay.value_or(wants_cloud ? Reason{"asked", "the request asked for the cloud"}
                                  : Reason{"confident", "the device is likely to answer well"});
  } else {
    const Error& refusal = device.error();
    const std::optional<Reason> reason = beyond_device(refusal);
    if (stay || !reason) return refusal;
    // The device's own words are the more exact, if it too found the request malformed.
    if (const Status status = check_well_formed(*reply->request_); !status.ok())
      return refusal.kind == ErrorKind::kInvalidArgument ? refusal : status.error();
    reply->refusal_ = refusal;
    reply->must_hand_off_ = true;
    reply->reason_ = *reason;
  }

  reply->calibration_ = reply->router_->calibration_of(session->model());
  if (reply->is_judging_ && !reply->calibration_) {
    return fail(ErrorKind::kInvalidArgument, "the router has not been prepared for this model");
  }
  if (const Calibration* calibration = reply->calibration_.get()) {
    reply->gives_confidence_ = is_covered && !calibration->is_provisional;
    reply->evidence_.wants_answer = reply->is_judging_ || reply->gives_confidence_;
    reply->evidence_.wants_check = reply->evidence_.wants_answer && calibration->checks_calls();
    reply->evidence_.opening_tokens = calibration->opening_tokens;
  }
  return reply;
}

std::optional<Reason> RoutedReply::reason_to_stay(const ChatRequest& request) const {
  if (is_private_) return Reason{"private", "the conversation is private"};
  if (request.route == RoutePolicy::kLocal)
    return Reason{"asked", "the request asked for the device"};
  if (!suits_cloud(request))
    return Reason{"device_only", "the request has an option that only the device offers"};
  if (std::optional<Reason> obstacle = router_->cloud().obstacle()) return obstacle;
  // No calibration has seen a picture or a sound, and nothing in one can be redacted.
  if (request.route != RoutePolicy::kCloud && session_->model().attachment_processor() != nullptr &&
      has_attachment(request)) {
    return Reason{"image", "the device can see the request's images"};
  }
  return std::nullopt;
}

void RoutedReply::cancel() {
  cancelled_ = true;
  if (device_) device_->cancel();
}

ReplyOrigin RoutedReply::origin() const {
  const bool is_cloud = cloud_ && cloud_has_given_;
  return {.is_cloud = is_cloud,
          .cloud_model = is_cloud ? cloud_->model() : "",
          .is_private = is_private_,
          .sent = sent_ ? std::optional(sent_->text) : std::nullopt,
          .reason = reason_.text};
}

Result<Event> RoutedReply::next() {
  while (events_.empty() && !failure_) {
    const Status status = catching([&] { return advance(); });
    if (status.ok()) continue;
    failure_ = status.error();
    cloud_.reset();
    request_.reset();
    if (device_) device_->abandon();
    session_.reset();
  }
  if (events_.empty()) return *failure_;
  return take_event(events_);
}

Status RoutedReply::advance() {
  if (std::exchange(must_hand_off_, false)) return hand_off(reason_);
  return cloud_ ? advance_in_cloud() : advance_on_device();
}

bool RoutedReply::is_holding() const {
  return !is_device_done_ && (has_call_ || (is_judging_ && !has_judged_opening_));
}

Status RoutedReply::advance_on_device() {
  if (!is_holding() && device_given_ < device_events_.size()) {
    const Event& event = device_events_[device_given_++];
    if (const auto* result = unboxed<ChatResult>(event)) {
      finish(*result, ServedBy::kDevice);
    } else {
      events_.push_back(event);
    }
    return {};
  }

  Result<Event> event = device_->next();
  if (!event.ok()) return device_failed(event.error());
  is_device_done_ = is_last(*event);
  if (unboxed<ToolCallDelta>(*event) != nullptr && (is_judging_ || gives_confidence_))
    has_call_ = true;
  SEDUM_TRY(keep_device_event(*std::move(event)));
  if (cancelled_) {
    is_judging_ = false;
    request_.reset();
  }
  if (cancelled_ || !evidence_.wants_answer) return {};
  if (std::optional<Reason> reason = judge(); reason && is_judging_)
    return hand_off(*std::move(reason));
  if (is_device_done_ || (has_judged_opening_ && !may_restart_)) is_judging_ = false;
  if (!is_judging_) request_.reset();
  return {};
}

// They are given again if the cloud fails after a restart. Once that cannot be, they are dropped.
Status RoutedReply::keep_device_event(Event event) {
  constexpr std::size_t kStep = 64 << 10;
  if (!is_judging_ && device_given_ == device_events_.size()) {
    device_events_.clear();
    device_given_ = 0;
    device_events_bytes_ = 0;
  }
  device_events_bytes_ += 2 * sizeof event + memory_of(event);
  SEDUM_TRY(device_events_room_.grow_to(divide_up(device_events_bytes_, kStep) * kStep));
  device_events_.push_back(std::move(event));
  return {};
}

Status RoutedReply::device_failed(const Error& error) {
  if (has_fallen_back_) {
    Error explained = error;
    explained.message = formatted("{} ({})", error.message, reason_.text);
    return explained;
  }
  if (!is_judging_) return error;
  refusal_ = error;
  if (error.kind == ErrorKind::kInvalidAnswer)
    return hand_off({"invalid_answer", "the device's answer was not valid: " + error.message});
  return hand_off({"device_failed", "the device failed: " + error.message});
}

// Reasoning is not judged. It is held back only where a call may follow it.
bool RoutedReply::has_whole_opening() const {
  const std::size_t tokens =
      std::max(evidence_.uncertainties.size(), may_call_ ? 0 : evidence_.reasoning_tokens);
  return !has_call_ && tokens >= evidence_.opening_tokens;
}

// Takes each stage that there is now the evidence for, and gives any reason to hand off.
std::optional<Reason> RoutedReply::judge() {
  std::optional<Reason> reason;
  if (!std::exchange(has_judged_prompt_, true)) reason = judge_at(kPrompt, /*is_last=*/false);
  const bool has_answer = !evidence_.uncertainties.empty();
  if (is_device_done_) {
    const Stage last = !evidence_.check.empty() ? kCall : has_answer ? kWhole : kPrompt;
    const std::optional<Reason> later = judge_at(last, /*is_last=*/true);
    if (!evidence_.has_broken_call) return reason ? reason : later;
    if (gives_confidence_) confidence_ = 0;
    return Reason{"invalid_call", "the device left a tool call unfinished"};
  }
  if (reason || has_judged_opening_ || !has_whole_opening()) return reason;
  has_judged_opening_ = true;
  return judge_at(has_answer ? kOpening : kPrompt, /*is_last=*/!may_restart_);
}

std::optional<Reason> RoutedReply::judge_at(Stage stage, bool is_last) {
  const float log_odds = calibration_->log_odds(stage, Sample::of(evidence_));
  if (gives_confidence_) confidence_ = probability_of(-log_odds);
  const float caution = is_last ? 0 : calibration_->caution();
  if (log_odds - caution < calibration_->threshold(may_restart_)) return std::nullopt;
  constexpr std::array<const char*, kStages> kReasons{
      "the request looks too hard for the device", "the device was unsure as it began its answer",
      "the device was unsure of its answer", "the device was unsure of its tool call"};
  return Reason{stage == kPrompt ? "difficult" : "unsure", kReasons[stage]};
}

Status RoutedReply::hand_off(Reason reason) {
  is_judging_ = false;
  reason_ = std::move(reason);
  std::shared_ptr<const ChatRequest> request = std::exchange(request_, nullptr);
  Cloud& cloud = router_->cloud();
  if (const std::optional<Reason> obstacle = cloud.obstacle()) return fall_back(*obstacle);

  const CloudSettings& settings = cloud.settings();
  const auto stay = [&](const Error& error) {
    return fall_back({error.kind == ErrorKind::kOutOfMemory ? "cloud_failed" : "device_only",
                      "it cannot be sent: " + error.message},
                     &error);
  };
  Result<CloudRequest> outgoing = CloudRequest::from(*request, settings.model, settings.redacts);
  request.reset();
  if (!outgoing.ok()) return stay(outgoing.error());
  cloud_.emplace(cloud, *std::move(outgoing),
                 CloudReply::Options{.transport = access_.transport,
                                     .tokenizer = session_->model().tokenizer(),
                                     .may_restart = may_restart_,
                                     .cancelled = cancelled_});
  if (!cloud_->reserve())
    return fall_back({"budget", "too little is left of the budget of cloud tokens"});
  if (!access_.consent || cancelled_) return {};

  const Result<bool> may_send = has_consent();
  if (!may_send.ok()) return stay(may_send.error());
  if (!*may_send) return fall_back({"no_consent", "consent was not given"});
  // A person may have taken a while to answer.
  const std::optional<Reason> obstacle = cloud.obstacle();
  return obstacle ? fall_back(*obstacle) : Status();
}

// The question holds the body byte for byte.
Result<bool> RoutedReply::has_consent() {
  const Cloud& cloud = router_->cloud();
  SEDUM_ASSIGN(RequestBody question, cloud_->body());
  std::string start = dump_json({{"url", cloud.url(Cloud::kChat)},
                                 {"code", reason_.code},
                                 {"reason", reason_.text},
                                 {"confidence", confidence_ ? Json(*confidence_) : Json()}});
  start.back() = ',';
  SEDUM_TRY(question.room.grow_to(2 * question.room.size()));
  question.text.insert(0, start + "\"body\":") += '}';
  return access_.consent(question.text);
}

// Returns to the device from a hand-off that did not come about. If the device has no answer
// either, the error is the device's, with what `cause` adds to it.
Status RoutedReply::fall_back(const Reason& obstacle, const Error* cause) {
  cloud_.reset();
  if (refusal_) {
    Error error = *refusal_;
    if (cause != nullptr && cause->kind == ErrorKind::kInvalidAnswer) error.kind = cause->kind;
    if (cause != nullptr && error.needed_ceiling == 0) error.needed_ceiling = cause->needed_ceiling;
    error.message += formatted(" (and {})", obstacle.text);
    return error;
  }
  reason_ = {obstacle.code, formatted("{}, but {}", reason_.text, obstacle.text)};
  has_fallen_back_ = true;
  if (cloud_has_given_) announce_restart();
  return {};
}

void RoutedReply::announce_restart() {
  device_given_ = 0;
  events_.push_back(boxed(Restart{std::string(reason_.code), reason_.text}));
}

Status RoutedReply::note_sent() {
  SEDUM_ASSIGN(sent_, cloud_->body());
  drop_pixels(sent_->text);
  // It is copied into the result, and escaped there.
  constexpr std::size_t kCopies = 4;
  sent_->room.shrink_to(kCopies * sent_->text.size());
  return sent_->room.grow_to(kCopies * sent_->text.size());
}

Status RoutedReply::advance_in_cloud() {
  if (shows_sent_ && !sent_ && !cancelled_) SEDUM_TRY(note_sent());
  Result<Event> event = cloud_->next();
  if (!event.ok()) {
    const bool was_cancelled = event.error().kind == ErrorKind::kCancelled;
    if (was_cancelled && (cloud_has_given_ || refusal_)) {
      if (!std::exchange(cloud_has_given_, true) && device_given_ > 0) announce_restart();
      finish(cloud_->result(), ServedBy::kCloud);
      return {};
    }
    if (cloud_has_given_ && (!may_restart_ || !device_)) return event.error();
    const Error& error = event.error();
    return fall_back({error.kind == ErrorKind::kInvalidAnswer ? "cloud_invalid" : "cloud_failed",
                      was_cancelled ? "the reply was cancelled" : error.message},
                     &error);
  }

  // Only now, so that if the cloud never answers, the caller keeps what it has.
  const bool replaces_device = !std::exchange(cloud_has_given_, true) && device_given_ > 0;
  const bool is_restart = unboxed<Restart>(*event) != nullptr;
  if (replaces_device || is_restart) announce_restart();
  if (const auto* result = unboxed<ChatResult>(*event)) {
    finish(*result, ServedBy::kCloud);
  } else if (!is_restart) {
    events_.push_back(*std::move(event));
  }
  return {};
}

void RoutedReply::finish(ChatResult result, ServedBy served_by) {
  result.is_private = is_private_;
  result.route = {.served_by = served_by,
                  .confidence = confidence_,
                  .reason = reason_.text,
                  .code = std::string(reason_.code),
                  .sent = origin().sent};
  if (served_by == ServedBy::kDevice && confidence_ && !cancelled_)
    result.route.id = router_->reports().remember(session_->model(), Sample::of(evidence_));
  if (served_by == ServedBy::kCloud) {
    result.route.model = cloud_->model();
    result.route.omitted = cloud_->omitted_options();
  }
  events_.push_back(boxed(std::move(result)));
  if (device_) device_->abandon();
  session_.reset();
}

}  // namespace sedum::router
