#include "router/cloud.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/ascii.h"
#include "http/client.h"

namespace sedum::router {
namespace {

// An answer that the budget cut shorter would be no better than the device's.
constexpr std::size_t kLeastReplyTokens = 128;
// Under a budget, a reply needs some limit, and endpoints refuse one above their model's own.
constexpr std::size_t kDefaultReplyTokens = 4096;
// A stream has some hundreds of bytes for each token. Other responses are a short transcript.
constexpr std::size_t kMaxStreamBytes = 128 << 20;
constexpr std::size_t kMaxResponseBytes = 1 << 20;
constexpr int kMostAttempts = 3;
constexpr std::chrono::milliseconds kFirstDelay(250);
constexpr std::chrono::seconds kFirstBackoff(15);
constexpr std::chrono::seconds kLongestBackoff(300);

Result<Url> base_of(std::string_view base) {
  std::optional<Url> url = Url::parse(base);
  if (!url || url->host() != url->authority) {
    return fail(ErrorKind::kInvalidArgument,
                "the cloud's URL must start with https:// or http://, and have no password");
  }
  const std::size_t query = std::min(url->target.find('?'), url->target.size());
  std::string path = url->target.substr(0, query);
  path.erase(path.find_last_not_of('/') + 1);
  if (path.empty()) path = "/v1";
  for (const std::string_view endpoint :
       {Cloud::kChat, std::string_view("/audio/transcriptions")}) {
    if (path.ends_with(endpoint)) path.resize(path.size() - endpoint.size());
  }
  url->target.replace(0, query, path);
  return *url;
}

// OpenAI's errors are {"error": {"message": ...}}, and Gemini puts that in a list.
std::string message_in(const std::string& body) {
  const Result<Json> parsed = parse_json(body);
  if (!parsed.ok()) return "";
  const Json* part = parsed->is_array() && !parsed->empty() ? &parsed->front() : &*parsed;
  for (const char* key : {"error", "message"}) {
    if (part->contains(key)) part = &(*part)[key];
  }
  return part->is_string() ? ": " + part->get<std::string>() : "";
}

// A date, which the header may be instead, is taken as a minute.
Clock::duration wait_asked(std::string_view header) {
  constexpr unsigned kLongest = 3600;
  unsigned seconds = header.empty() ? 0 : 60;
  std::from_chars(header.data(), header.data() + header.size(), seconds);
  return std::chrono::seconds(std::min(seconds, kLongest));
}

}  // namespace

Fault Fault::refusal(const HttpCall::Arrived& arrived, const std::string& body) {
  const int status = arrived.status;
  return {.text = formatted("answered {}{}", status, message_in(body)),
          .is_transient = status == 408 || status == 429 || status >= 500,
          .affects_all_requests = status != 400 && status != 413 && status != 422,
          .wait = wait_asked(arrived.retry_after)};
}

bool Fault::wait_to_retry(int attempts, Clock::time_point deadline,
                          const std::atomic<bool>& cancelled) const {
  const Clock::duration delay =
      std::max<Clock::duration>(wait, kFirstDelay * (1 << (attempts - 1)));
  if (!is_transient || attempts >= kMostAttempts || Clock::now() + delay >= deadline) return false;
  const auto go_on = [&]() -> Status {
    return cancelled ? fail(ErrorKind::kCancelled, "cancelled") : Status();
  };
  return sleep_unless_cancelled(std::chrono::ceil<std::chrono::milliseconds>(delay), go_on).ok();
}

Result<std::unique_ptr<Cloud>> Cloud::create(CloudSettings settings) {
  if (settings.is_absent) return std::unique_ptr<Cloud>(new Cloud({.is_absent = true}, {}));
  SEDUM_ASSIGN(Url url, base_of(settings.url));
  // A key that was read from a file often ends in a newline.
  settings.api_key.erase(settings.api_key.find_last_not_of(" \t\r\n") + 1);
  if (!is_visible(settings.api_key)) {
    return fail(ErrorKind::kInvalidArgument, "the cloud's key has a space or a control character");
  }
  return std::unique_ptr<Cloud>(new Cloud(std::move(settings), std::move(url)));
}

Cloud::~Cloud() {
  for (const auto& [call, thread] : threads_) call->abandon();
}

std::string Cloud::url(std::string_view endpoint) const {
  Url url = url_;
  url.target.insert(std::min(url.target.find('?'), url.target.size()), endpoint);
  return url.text();
}

std::optional<Reason> Cloud::obstacle() const {
  if (settings_.is_absent) return Reason{"no_cloud", "no cloud is configured"};
  const std::lock_guard lock(mutex_);
  if (!is_online_) return Reason{"offline", "the device is offline"};
  if (settings_.budget && used_tokens_ >= *settings_.budget) {
    return Reason{"budget", "the budget of cloud tokens is spent"};
  }
  if (Clock::now() < std::max(backing_off_until_, checking_until_))
    return Reason{"cloud_down", formatted("{} failed a moment ago", host())};
  return std::nullopt;
}

std::optional<std::size_t> Cloud::reserve(std::size_t prompt_tokens, std::size_t max_tokens) {
  if (!settings_.budget) return max_tokens;
  const std::lock_guard lock(mutex_);
  const std::uint64_t taken = used_tokens_ + reserved_tokens_ + prompt_tokens;
  const std::size_t wanted = max_tokens == 0 ? kDefaultReplyTokens : max_tokens;
  if (taken + std::min(wanted, kLeastReplyTokens) > *settings_.budget) return std::nullopt;
  const std::size_t limit = std::min<std::uint64_t>(wanted, *settings_.budget - taken);
  reserved_tokens_ += prompt_tokens + limit;
  return limit;
}

void Cloud::settle(std::size_t reserved, std::size_t used) {
  const std::lock_guard lock(mutex_);
  if (settings_.budget) reserved_tokens_ -= reserved;
  used_tokens_ += used;
}

std::shared_ptr<HttpCall> Cloud::send(const Transport& transport, std::string_view endpoint,
                                      std::vector<HttpHeader> headers, std::string body,
                                      Reservation body_room) {
  HttpRequest request{"POST", url(endpoint), std::move(headers), std::move(body)};
  if (!settings_.api_key.empty())
    request.headers.push_back({"Authorization", "Bearer " + settings_.api_key});
  auto call = std::make_shared<HttpCall>(endpoint == kChat ? kMaxStreamBytes : kMaxResponseBytes);
  const std::lock_guard lock(mutex_);
  threads_.remove_if([](const auto& thread) {
    return thread.second.wait_for(Clock::duration()) == std::future_status::ready;
  });
  auto perform = [transport, call, room = std::move(body_room),
                  kept = std::move(request)]() mutable {
    // A future keeps its function, but the body should go when the call ends.
    const Reservation sent_room = std::move(room);
    const HttpRequest sent = std::move(kept);
    call->perform(transport, sent);
  };
  threads_.emplace_back(call, std::async(std::launch::async, std::move(perform)));
  return call;
}

Dialect Cloud::dialect() const {
  const std::lock_guard lock(mutex_);
  return dialect_;
}

void Cloud::learn(const Dialect& dialect) {
  const std::lock_guard lock(mutex_);
  dialect_.merge(dialect);
}

bool Cloud::note_start() {
  const std::lock_guard lock(mutex_);
  if (failures_ > 0) checking_until_ = Clock::now() + settings_.deadline;
  return failures_ > 0;
}

Error Cloud::give_up(const Fault& fault, Clock::time_point started) {
  fault.affects_all_requests ? note_failure(started, fault.wait) : note_success();
  Error error = fail(fault.kind, "{} {:.400}", host(), without_key(fault.text));
  error.needed_ceiling = fault.needed_ceiling;
  return error;
}

void Cloud::note_failure(Clock::time_point started, Clock::duration asked) {
  const std::lock_guard lock(mutex_);
  // Requests that were under way together have met one outage.
  if (failures_ == 0 || started > last_failure_) ++failures_;
  const Clock::duration backoff =
      std::min(kFirstBackoff * (1 << std::min(failures_ - 1, 5)), kLongestBackoff);
  last_failure_ = Clock::now();
  backing_off_until_ = std::max(backing_off_until_, last_failure_ + std::max(backoff, asked));
  checking_until_ = {};
}

void Cloud::note_success() {
  const std::lock_guard lock(mutex_);
  failures_ = 0;
  backing_off_until_ = {};
  checking_until_ = {};
}

void Cloud::note_inconclusive() {
  const std::lock_guard lock(mutex_);
  checking_until_ = {};
}

std::string Cloud::without_key(std::string text) const {
  const std::string& key = settings_.api_key;
  for (std::size_t place = 0; !key.empty() && (place = text.find(key, place)) != std::string::npos;
       place += 5) {
    text.replace(place, key.size(), "[key]");
  }
  return text;
}

Json Cloud::describe() const {
  const std::optional<Reason> blocked = obstacle();
  const std::lock_guard lock(mutex_);
  return {{"host", host()},
          {"model", settings_.model},
          {"speech_model", settings_.speech_model},
          {"redacts", settings_.redacts},
          {"used_tokens", used_tokens_},
          {"budget_tokens", settings_.budget.value_or(0)},
          {"obstacle", blocked ? Json(blocked->code) : Json()}};
}

}  // namespace sedum::router
