#include "router/routed_reply.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/json_size.h"
#include "chat/privacy.h"
#include "chat/request_images.h"
#include "router/cloud_messages.h"

namespace sedum::router {
namespace {

constexpr std::size_t kMaxRoutedBytes = 64 << 20;  // As on the device.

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

}  // namespace

Result<std::unique_ptr<RoutedReply>> RoutedReply::start(std::shared_ptr<Router> router,
                                                        const std::shared_ptr<Session>& session,
                                                        std::string_view request_json) {
  std::unique_ptr<RoutedReply> reply(new RoutedReply(std::move(router), session));
  Result<std::unique_ptr<Reply>> device = Reply::start(session, request_json, &reply->evidence_);
  if (device.ok()) {
    reply->device_ = *std::move(device);
  } else if (beyond_device(device.error()) && request_json.size() <= kMaxRoutedBytes) {
    reply->refusal_ = device.error();
  } else {
    return device.error();
  }

  const Status status = reply->read_request(request_json);
  // The device's own words are the more exact, if it too found the request malformed.
  if (reply->refusal_ && reply->refusal_->kind == ErrorKind::kInvalidArgument && !status.ok())
    return *reply->refusal_;
  SEDUM_TRY(status);
  if (reply->refusal_ && !reply->must_hand_off_) return *reply->refusal_;

  reply->calibration_ = reply->router_->calibration_of(session->model());
  if (reply->is_judging_ && !reply->calibration_) {
    return fail(ErrorKind::kInvalidArgument, "the router has not been prepared for this model");
  }
  // Later tokens are not looked at unless they could still change where the reply is served.
  reply->evidence_.most_doubts = reply->is_judging_ && reply->may_restart_ ? SIZE_MAX : kHeldTokens;
  return reply;
}

// It relies on nothing that the device has found, since the device may have stopped early.
Status RoutedReply::read_request(std::string_view request_json) {
  SEDUM_TRY(request_room_.grow_to(measure_json_text(request_json).parsing_bytes));
  {
    SEDUM_ASSIGN(const Json request, parse_json(request_json));
    if (!request.is_object())
      return fail(ErrorKind::kInvalidArgument, "the request must be a JSON object");
    if (field(request, "route") == "cloud" && !suits_cloud(request)) {
      return fail(ErrorKind::kInvalidArgument,
                  "`route` is \"cloud\", which takes no raw prompt, regex, grammar, logit_bias, "
                  "ignore_eos or image handle");
    }
    SEDUM_ASSIGN(is_private_, is_private(request, session_->private_replies()));
    apply_rules(request, session_->model());
    if (refusal_ && must_hand_off_) SEDUM_TRY(check_well_formed(request, session_->model()));
  }
  if (is_judging_ || must_hand_off_) request_ = request_json;
  request_room_.shrink_to(request_.size());
  return {};
}

void RoutedReply::apply_rules(const Json& request, const Model& model) {
  const Json route = request.value("route", Json());
  may_restart_ = request.value("restart", Json()) == true;
  if (is_private_) {
    reason_ = {"private", "the conversation is private"};
  } else if (route == "local") {
    reason_ = {"asked", "the request asked for the device"};
  } else if (!suits_cloud(request)) {
    reason_ = {"device_only", "the request has an option that only the device offers"};
  } else if (const std::optional<Reason> obstacle = router_->cloud().obstacle()) {
    reason_ = *obstacle;
  } else if (route != "cloud" && model.image_processor() != nullptr &&
             std::any_of(request["messages"].begin(), request["messages"].end(), has_image)) {
    // No calibration has seen an image, and nothing in one can be redacted.
    reason_ = {"image", "the device can see the request's images"};
  } else if (refusal_ || route == "cloud") {
    reason_ =
        refusal_ ? *beyond_device(*refusal_) : Reason{"asked", "the request asked for the cloud"};
    must_hand_off_ = true;
  } else {
    reason_ = {"confident", "the device is likely to answer well"};
    is_judging_ = true;
  }
}

void RoutedReply::cancel() {
  cancelled_ = true;
  if (device_) device_->cancel();
}

ReplyOrigin RoutedReply::origin() const {
  const bool is_cloud = cloud_ && cloud_has_given_;
  return {.is_cloud = is_cloud,
          .cloud_model = is_cloud ? cloud_->model() : "",
          .is_private = is_private_};
}

Result<Event> RoutedReply::next() {
  while (events_.empty() && !failure_) {
    const Status status = catching([&] { return advance(); });
    if (status.ok()) continue;
    failure_ = status.error();
    cloud_.reset();
    if (device_) device_->abandon();
    session_.reset();
  }
  if (events_.empty()) return *failure_;
  if (events_.front().kind == Event::Kind::kDone) return events_.front();
  Event event = std::move(events_.front());
  events_.pop_front();
  return event;
}

Status RoutedReply::advance() {
  if (std::exchange(must_hand_off_, false)) return hand_off(reason_);
  return cloud_ ? advance_in_cloud() : advance_on_device();
}

Status RoutedReply::advance_on_device() {
  const bool is_holding = is_judging_ && stages_judged_ <= kOpening;
  if (!is_holding && device_given_ < device_events_.size()) {
    const Event& event = device_events_[device_given_++];
    if (event.kind == Event::Kind::kDone) {
      finish(Json::parse(event.data), /*by_cloud=*/false);
    } else {
      events_.push_back(event);
    }
    return {};
  }

  Result<Event> event = device_->next();
  if (!event.ok()) return device_failed(event.error());
  const bool is_done = event->kind == Event::Kind::kDone;
  SEDUM_TRY(keep_device_event(*std::move(event)));
  if (cancelled_) is_judging_ = false;
  if (cancelled_ || !calibration_) return {};
  if (std::optional<Reason> doubt = judge(is_done); doubt && is_judging_)
    return hand_off(*std::move(doubt));
  if (is_done || (stages_judged_ > kOpening && !may_restart_)) is_judging_ = false;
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
  device_events_bytes_ += 3 * sizeof event + event.data.capacity();
  SEDUM_TRY(device_events_room_.grow_to(divide_up(device_events_bytes_, kStep) * kStep));
  device_events_.push_back(std::move(event));
  return {};
}

Status RoutedReply::device_failed(const Error& error) {
  if (has_come_back_) {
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

// Takes each stage that there is now the evidence for, and gives any reason to hand off.
std::optional<Reason> RoutedReply::judge(bool is_done) {
  const Stage last = evidence_.most_doubts > kHeldTokens ? kWhole : kOpening;
  const Stage reached = is_done                                  ? last
                        : evidence_.doubts.size() >= kHeldTokens ? kOpening
                                                                 : kPrompt;
  if (stages_judged_ == 0) probe_score_ = calibration_->probe(probe_input(evidence_));
  while (stages_judged_ <= reached) {
    const auto stage = static_cast<Stage>(stages_judged_++);
    confidence_ = probability_of(-calibration_->log_odds(stage, probe_score_, evidence_));
    if (!is_judging_ ||
        calibration_->urge(stage, last, probe_score_, evidence_) < calibration_->threshold(last))
      continue;
    if (stage == kPrompt) return Reason{"difficult", "the request looks too hard for the device"};
    return Reason{"unsure", stage == kOpening ? "the device was unsure as it began its answer"
                                              : "the device was unsure of its answer"};
  }
  if (is_done && evidence_.has_broken_call)
    return Reason{"invalid_call", "the device left a tool call unfinished"};
  return std::nullopt;
}

Status RoutedReply::hand_off(Reason reason) {
  is_judging_ = false;
  reason_ = std::move(reason);
  Cloud& cloud = router_->cloud();
  if (const std::optional<Reason> obstacle = cloud.obstacle()) return come_back(*obstacle);

  const CloudSettings& settings = cloud.settings();
  const auto stay = [&](const Error& error) {
    return come_back({error.kind == ErrorKind::kOutOfMemory ? "cloud_failed" : "device_only",
                      "it cannot be sent: " + error.message});
  };
  Result<CloudRequest> outgoing = CloudRequest::from(request_, settings.model, settings.redacts);
  if (!outgoing.ok()) return stay(outgoing.error());
  std::string().swap(request_);
  request_room_.shrink_to(0);
  cloud_.emplace(cloud, *std::move(outgoing),
                 CloudReply::Options{.tokenizer = session_->model().tokenizer(),
                                     .may_restart = may_restart_,
                                     .cancelled = cancelled_});
  if (!cloud_->reserve())
    return come_back({"budget", "too little is left of the budget of cloud tokens"});
  if (!settings.consent || cancelled_) return {};

  const Result<bool> may_send = has_consent();
  if (!may_send.ok()) return stay(may_send.error());
  if (!*may_send) return come_back({"no_consent", "consent was not given"});
  // A person may have taken a while to answer.
  const std::optional<Reason> obstacle = cloud.obstacle();
  return obstacle ? come_back(*obstacle) : Status();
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
  return cloud.settings().consent(question.text);
}

// To the device, from a hand-off that did not come about. If the device has no answer either, the
// error is of its kind, or else of `kind`.
Status RoutedReply::come_back(Reason reason, std::optional<ErrorKind> kind) {
  cloud_.reset();
  if (refusal_) {
    return Error{kind.value_or(refusal_->kind),
                 formatted("{} (and {})", refusal_->message, reason.text)};
  }
  reason_ = {reason.code, formatted("{}, but {}", reason_.text, reason.text)};
  has_come_back_ = true;
  if (cloud_has_given_) take_back();
  return {};
}

void RoutedReply::take_back() {
  device_given_ = 0;
  events_.push_back(
      {Event::Kind::kRestart, dump_json({{"code", reason_.code}, {"reason", reason_.text}})});
}

Status RoutedReply::advance_in_cloud() {
  Result<Event> event = cloud_->next();
  if (!event.ok()) {
    const bool was_cancelled = event.error().kind == ErrorKind::kCancelled;
    if (was_cancelled && (cloud_has_given_ || refusal_)) {
      if (!std::exchange(cloud_has_given_, true) && device_given_ > 0) take_back();
      finish(cloud_->summary(), /*by_cloud=*/true);
      return {};
    }
    if (cloud_has_given_ && (!may_restart_ || !device_)) return event.error();
    if (event.error().kind == ErrorKind::kInvalidAnswer)
      return come_back({"cloud_invalid", event.error().message}, ErrorKind::kInvalidAnswer);
    return come_back(
        {"cloud_failed", was_cancelled ? "the reply was cancelled" : event.error().message});
  }

  // Only now, so that if the cloud never answers, the caller keeps what it has.
  const bool replaces_device = !std::exchange(cloud_has_given_, true) && device_given_ > 0;
  if (replaces_device || event->kind == Event::Kind::kRestart) take_back();
  if (event->kind == Event::Kind::kDone) {
    finish(cloud_->summary(), /*by_cloud=*/true);
  } else if (event->kind != Event::Kind::kRestart) {
    events_.push_back(*std::move(event));
  }
  return {};
}

void RoutedReply::finish(Json done, bool by_cloud) {
  done["route"] = {{"served_by", by_cloud ? "cloud" : "device"},
                   {"confidence", confidence_ ? Json(*confidence_) : Json()},
                   {"reason", reason_.text},
                   {"code", reason_.code}};
  done["private"] = is_private_;
  if (by_cloud) {
    done["route"]["model"] = cloud_->model();
    if (const auto omitted = cloud_->omitted_options(); !omitted.empty())
      done["route"]["omitted"] = omitted;
  }
  events_.push_back({Event::Kind::kDone, dump_json(done)});
  if (device_) device_->abandon();
  session_.reset();
}

}  // namespace sedum::router
