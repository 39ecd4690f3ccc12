#include "router/fault.h"

#include <charconv>
#include <nlohmann/json.hpp>

#include "base/json.h"
#include "http/client.h"

namespace sedum::router {
namespace {

constexpr int kMostAttempts = 3;
constexpr std::chrono::milliseconds kFirstDelay(250);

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

}  // namespace sedum::router
