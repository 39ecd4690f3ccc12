// Why an attempt at the cloud failed, and whether to make another.
#pragma once

#include <atomic>

#include "router/http_call.h"

namespace sedum::router {

using Clock = std::chrono::steady_clock;

struct Fault {
  std::string text;  // It follows the host's name.
  bool is_transient = true;
  bool affects_all_requests = true;  // Other requests would meet it too.
  Clock::duration wait{};            // As the endpoint asks.
  ErrorKind kind = ErrorKind::kNetwork;
  std::size_t needed_ceiling = 0;  // As in Error.

  // For any status but 200. A redirect is a refusal too, so that the key stays with its origin.
  static Fault refusal(const HttpCall::Arrived& arrived, const std::string& body);
  // False at once if there should be no further attempt, or as soon as it is cancelled.
  bool wait_to_retry(int attempts, Clock::time_point deadline,
                     const std::atomic<bool>& cancelled) const;
};

}  // namespace sedum::router
