#include "http/client.h"

#include <charconv>
#include <optional>
#include <thread>
#include <utility>

#include "base/ascii.h"

namespace sedum {
namespace {

constexpr int kMaxRedirects = 10;
constexpr int kMaxRetries = 4;
// The Hub counts requests over five minutes.
constexpr std::chrono::minutes kLongestWait(10);

bool is_redirect(int status) {
  return status == 301 || status == 302 || status == 303 || status == 307 || status == 308;
}

// One request and its response. The transport is the app's code, so the order of its calls is
// checked, and the first error stands whatever it does afterwards.
class Exchange final : public HttpResponse {
 public:
  Exchange(const Url& url, const HttpReceiver& receiver) : url_(url), receiver_(receiver) {}

  bool start(const HttpHead& head) override {
    if (!status_.ok()) return false;
    if (std::exchange(started_, true)) {
      status_ = misuse("started a response twice");
    } else if (is_redirect(head.status)) {
      location_ = head.header("location");
    } else {
      status_ = receiver_.head(head);
    }
    return wants_more();
  }

  bool write(Bytes bytes) override {
    if (!wants_more()) return false;
    status_ = started_ || bytes.empty() ? receiver_.body(bytes)
                                        : misuse("wrote a body before starting its response");
    return wants_more();
  }

  void fail(std::string_view reason) override {
    if (!wants_more()) return;
    status_ =
        sedum::fail(ErrorKind::kNetwork, "{} {}: {}; check the network and try again",
                    started_ ? "lost the connection to" : "cannot reach", url_.host(), reason);
  }

  // Where the response redirects to, if it does.
  Result<std::optional<std::string>> finish() const {
    SEDUM_TRY(status_);
    if (!started_) return misuse("returned without a response or a failure");
    return location_;
  }

 private:
  static Error misuse(std::string_view what) {
    return sedum::fail(ErrorKind::kInvalidArgument, "the app's transport {}", what);
  }

  bool wants_more() const { return status_.ok() && !location_; }

  const Url& url_;
  const HttpReceiver& receiver_;
  Status status_;
  bool started_ = false;
  std::optional<std::string> location_;
};

// The number that `text` starts with. There is none in a date, which Retry-After may also be.
std::optional<std::uint32_t> leading_number(std::string_view text) {
  std::uint32_t number = 0;
  if (std::from_chars(text.data(), text.data() + text.size(), number).ec != std::errc())
    return std::nullopt;
  return number;
}

// A RateLimit header is a list such as `"api";r=0;t=55`: how many requests remain of each quota,
// and the seconds until it is renewed. Those are rounded down, so this adds one.
std::chrono::seconds wait_for_quota(std::string_view limits) {
  std::string text(limits);
  std::erase(text, ' ');
  const std::size_t spent = text.find(";r=0;t=");
  if (spent == text.npos) return {};
  const auto seconds = leading_number(std::string_view(text).substr(text.find("t=", spent) + 2));
  return seconds ? std::chrono::seconds(*seconds) + std::chrono::seconds(1)
                 : std::chrono::seconds();
}

Result<Url> follow(const Url& from, std::string_view location) {
  const std::optional<Url> to = from.resolve(location);
  if (!to || (from.scheme == "https" && to->scheme != "https")) {
    return fail(ErrorKind::kUnsupported, "{} redirects to an address that is not {}", from.host(),
                to ? "encrypted" : "a web address");
  }
  return *to;
}

}  // namespace

std::string_view HttpHead::header(std::string_view name) const {
  for (const HttpHeader& candidate : headers) {
    if (lower_case(candidate.name) == name) return candidate.value;
  }
  return {};
}

Status HttpClient::get(Url url, const std::vector<HttpHeader>& headers,
                       const HttpReceiver& receiver) const {
  for (int hop = 0; hop <= kMaxRedirects; ++hop) {
    HttpRequest request{"GET", url.text(), headers};
    // Ranges and checksums count the bytes as they are stored, so nothing may be compressed.
    request.headers.push_back({"Accept-Encoding", "identity"});
    if (!token.empty() && url.origin() == token_origin) {
      request.headers.push_back({"Authorization", "Bearer " + token});
    }

    Exchange exchange(url, receiver);
    transport(request, exchange);
    SEDUM_ASSIGN(const std::optional<std::string> location, exchange.finish());
    if (!location) return {};
    SEDUM_ASSIGN(url, follow(url, *location));
  }
  return fail(ErrorKind::kUnsupported, "{} redirects more than {} times", url.host(),
              kMaxRedirects);
}

Status sleep_unless_cancelled(std::chrono::milliseconds duration,
                              const std::function<Status()>& check) {
  constexpr std::chrono::milliseconds kSlice(50);
  for (auto left = duration; left.count() > 0; left -= kSlice) {
    SEDUM_TRY(check());
    std::this_thread::sleep_for(std::min(left, kSlice));
  }
  return check();
}

void Retries::heed(const HttpHead& head) {
  if (head.status != 429 && head.status != 503) return;
  asked_wait_ =
      std::max(wait_for_quota(head.header("ratelimit")),
               std::chrono::seconds(leading_number(head.header("retry-after")).value_or(0)));
}

Status Retries::wait_after(const Error& error) {
  const std::chrono::seconds asked = std::exchange(asked_wait_, {});
  if (error.kind != ErrorKind::kNetwork || failures_ == kMaxRetries) return error;
  if (asked > kLongestWait)
    return fail(error.kind, "{} (it asks for a wait of {} s)", error.message, asked.count());
  if (asked.count() > 0) {
    const std::string note = formatted("The server asks for a wait of {} s.", asked.count());
    SEDUM_TRY(report(progress_, "note", note, 0, 0));
  }
  const std::chrono::milliseconds backoff = first_delay_ * (1 << failures_++);
  return sleep_unless_cancelled(std::max<std::chrono::milliseconds>(backoff, asked), check_);
}

}  // namespace sedum
