// GET requests over the app's transport, with redirects and retries. Redirects are followed here,
// and not by the transport, so that a token is sent only to its own origin whatever client the app
// uses. The Hub redirects every large file to a CDN, which must not see the token.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "base/progress.h"
#include "base/result.h"
#include "http/transport.h"
#include "http/url.h"

namespace sedum {

// Receives the final response, after any redirects. An error from either function ends the
// request and becomes its result.
struct HttpReceiver {
  std::function<Status(const HttpHead&)> head;
  // Also called with no bytes while the transport waits, even before `head`.
  std::function<Status(Bytes)> body;
};

struct HttpClient {
  Transport transport;
  std::string token;
  std::string token_origin;

  // A connection that fails or drops gives kNetwork.
  Status get(Url url, const std::vector<HttpHeader>& headers, const HttpReceiver& receiver) const;
};

// Sleeps, calling `check` often enough for cancelling to feel immediate.
Status sleep_unless_cancelled(std::chrono::milliseconds duration,
                              const std::function<Status()>& check);

// Retries with exponential backoff, or after the wait that the server asks for.
class Retries {
 public:
  // Such a wait is announced to `progress` in a note.
  Retries(std::chrono::milliseconds first_delay, std::function<Status()> check, Progress progress)
      : first_delay_(first_delay), check_(std::move(check)), progress_(std::move(progress)) {}

  // Notes any wait that a response asks for, in `RateLimit` or `Retry-After`.
  void heed(const HttpHead& head);
  // Sleeps and succeeds if there should be another attempt. Only kNetwork errors are retried.
  Status wait_after(const Error& error);
  // Starts counting again, for a download that is making progress between failures.
  void reset() { failures_ = 0; }

 private:
  std::chrono::milliseconds first_delay_;
  std::function<Status()> check_;
  Progress progress_;
  std::chrono::seconds asked_wait_{0};
  int failures_ = 0;
};

}  // namespace sedum
