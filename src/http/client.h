// GET over the app's transport, with redirects followed here so that a token stays with its origin.
#pragma once

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "base/result.h"
#include "http/transport.h"
#include "http/url.h"

namespace sedum {

// Takes the response at the end of the redirects. An error from either function ends the request
// and becomes its result.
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

// Decides whether to try again after a failure, and waits first, twice as long each time.
class Retries {
 public:
  Retries(std::chrono::milliseconds first_delay, std::function<Status()> check)
      : first_delay_(first_delay), check_(std::move(check)) {}

  // Succeeds if there should be another attempt. Only kNetwork is worth one.
  Status after(const Error& error);
  // Starts counting again, for a transfer that is slowly getting there.
  void reset() { failures_ = 0; }

 private:
  std::chrono::milliseconds first_delay_;
  std::function<Status()> check_;
  int failures_ = 0;
};

}  // namespace sedum
