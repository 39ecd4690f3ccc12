#include "router/cloud_reply.h"

#include <nlohmann/json.hpp>

namespace sedum::router {
namespace {

constexpr std::size_t kHeldEvents = 4;
constexpr std::size_t kMaxErrorBytes = 64 << 10;

double seconds_in(Clock::duration duration) {
  return std::chrono::duration<double>(duration).count();
}

}  // namespace

CloudReply::CloudReply(Cloud& cloud, CloudRequest request, bool may_restart,
                       const std::atomic<bool>& cancelled)
    : cloud_(cloud),
      request_(std::move(request)),
      may_restart_(may_restart),
      cancelled_(cancelled),
      stream_(request_) {}

CloudReply::~CloudReply() {
  end_attempt();
  if (is_scout_) cloud_.note_no_news();
}

bool CloudReply::reserve() {
  limit_ = cloud_.reserve(request_.prompt_tokens, request_.max_tokens);
  return limit_.has_value();
}

void CloudReply::end_attempt() {
  if (call_) std::exchange(call_, nullptr)->abandon();
  if (!limit_) return;
  const CloudStream::Usage usage = stream_->usage();
  const std::size_t used =
      std::max(usage.total_tokens, usage.prompt_tokens + usage.completion_tokens);
  cloud_.settle(request_.prompt_tokens + *limit_, is_billed_ ? used : 0);
  limit_.reset();
}

Result<Event> CloudReply::next() {
  while (true) {
    std::deque<Event>& events = stream_->events();
    const bool is_flowing =
        is_finished_ || (has_given_ && !owes_restart_) || events.size() >= kHeldEvents;
    if (is_flowing && std::exchange(owes_restart_, false)) return Event{Event::Kind::kRestart};
    if (is_flowing && !events.empty()) {
      has_given_ = true;
      Event event = std::move(events.front());
      events.pop_front();
      return event;
    }
    if (is_finished_) return Event{Event::Kind::kDone};
    if (cancelled_) return give_up();
    if (const std::optional<Fault> fault = receive()) SEDUM_TRY(retry(*fault));
  }
}

// What is still held back is forgotten, so that the summary has only what the caller does.
Result<Event> CloudReply::give_up() {
  is_billed_ = is_billed_ || call_ != nullptr;
  end_attempt();
  if (std::exchange(is_scout_, false)) cloud_.note_no_news();
  if (!stream_->events().empty()) stream_.emplace(request_);
  if (std::exchange(owes_restart_, false)) return Event{Event::Kind::kRestart};
  return fail(ErrorKind::kCancelled, "cancelled");
}

std::optional<Fault> CloudReply::receive() {
  if (!call_) {
    if (attempts_++ == 0) {
      deadline_ = Clock::now() + cloud_.settings().deadline;
      is_scout_ = cloud_.note_start();
    }
    call_ = cloud_.send(Cloud::kChat,
                        {{"Content-Type", "application/json"}, {"Accept", "text/event-stream"}},
                        body());
    last_heard_ = Clock::now();
  }
  const HttpCall::Arrived arrived = call_->take();
  const Clock::time_point now = Clock::now();
  if (arrived.status == 200) {
    is_billed_ = true;
    const Result<std::size_t> count = stream_->read(arrived.bytes);
    if (!count.ok()) {
      const bool is_endpoints = count.error().kind == ErrorKind::kNetwork;
      return Fault{
          .text = count.error().message, .may_pass = is_endpoints, .is_endpoints = is_endpoints};
    }
    if (*count > 0) last_heard_ = now;
    if (!first_event_ && !stream_->events().empty()) {
      first_event_ = now;
      cloud_.note_success();
    }
  }
  const bool is_late =
      now - last_heard_ > cloud_.settings().timeout || (!first_event_ && now > deadline_);
  if (arrived.status != 0 && arrived.status != 200) {
    if (error_body_.size() < kMaxErrorBytes) error_body_ += arrived.bytes;
    if (!arrived.has_ended && !is_late) return std::nullopt;
    return Fault::refusal(arrived, error_body_);
  }

  if (stream_->is_over() || ((arrived.has_ended || is_late) && stream_->has_finish_reason())) {
    if (const Status whole = stream_->finish(); !whole.ok()) {
      return Fault{.text = whole.error().message, .is_endpoints = false};
    }
    is_finished_ = true;
    cloud_.note_success();
    end_attempt();
    return std::nullopt;
  }
  if (!arrived.has_ended) {
    if (!is_late) return std::nullopt;
    is_billed_ = true;  // It may well have read the prompt.
    return Fault{formatted("was silent for {:.3g} seconds", seconds_in(now - last_heard_))};
  }
  if (arrived.status == 0) return Fault{"cannot be reached: " + arrived.failure};
  return Fault{"broke off its stream" + (arrived.failure.empty() ? "" : ": " + arrived.failure)};
}

Status CloudReply::retry(const Fault& fault) {
  end_attempt();
  // Once an answer has flowed, its time is no longer time spent waiting.
  if (has_given_ && !owes_restart_) deadline_ = Clock::now() + cloud_.settings().deadline;
  if ((may_restart_ || !has_given_) && fault.wait_to_retry(attempts_, deadline_, cancelled_)) {
    if (cloud_.is_online() && reserve()) {
      stream_.emplace(request_);
      error_body_.clear();
      first_event_.reset();
      is_billed_ = false;
      owes_restart_ = has_given_;
      return {};
    }
  }
  return cancelled_ ? Status() : cloud_.give_up(fault, started_);
}

Json CloudReply::summary() const {
  Json done = stream_->summary();
  const Clock::time_point first = first_event_.value_or(started_);
  const double decoding = seconds_in(last_heard_ - first);
  const auto tokens = static_cast<double>(stream_->usage().completion_tokens);
  done.update({{"context_full", false},
               {"dropped_messages", 0},
               {"seed", nullptr},
               {"timings",
                {{"first_token_ms", seconds_in(first - started_) * 1000},
                 {"prefill_ms", 0},
                 {"prefill_tps", 0},
                 {"decode_tps", first_event_ && decoding > 0 ? tokens / decoding : 0}}},
               {"backend", "cloud"}});
  if (!is_finished_) done["finish_reason"] = "cancelled";
  return done;
}

}  // namespace sedum::router
