// The one endpoint that a router may use, and what all its replies share: whether the device is
// online, the budget, and the memory of failures. It is safe from any thread.
#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <list>
#include <memory>

#include "base/json.h"
#include "http/url.h"
#include "router/dialect.h"
#include "router/http_call.h"

namespace sedum::router {

using Clock = std::chrono::steady_clock;

struct CloudSettings {
  bool is_absent = false;  // The router then only judges.
  std::string url;
  std::string model;
  std::string speech_model;  // Without one, no sound is sent.
  std::string api_key;
  bool redacts = true;
  std::optional<std::uint64_t> budget;  // In tokens.
  Clock::duration timeout;              // Of silence.
  Clock::duration deadline;             // For an answer to start, over all attempts.
  Clock::duration working_deadline;  // In place of that, with an endpoint that shows signs of life.
};

// What a reply needs of the app to reach the cloud. Each reply may have its own.
struct CloudAccess {
  Transport transport;
  std::function<bool(const std::string& json)> consent;  // Without one, consent is given.
};

// Why a reply is served where it is.
struct Reason {
  std::string_view code;
  std::string text;
};

// Why an attempt at the cloud failed, and whether to make another.
struct Fault {
  std::string text;  // It follows the host's name.
  bool is_transient = true;
  bool affects_all_requests = true;  // Other requests would meet it too.
  Clock::duration wait{};            // As the endpoint asks.
  ErrorKind kind = ErrorKind::kNetwork;
  std::uint64_t needed_ceiling = 0;  // As in Error.

  // For any status but 200. A redirect is a refusal too, so that the key stays with its origin.
  static Fault refusal(const HttpCall::Arrived& arrived, const std::string& body);
  // False at once if there should be no further attempt, or as soon as it is cancelled.
  bool wait_to_retry(int attempts, Clock::time_point deadline,
                     const std::atomic<bool>& cancelled) const;
};

class Cloud {
 public:
  static constexpr std::string_view kChat = "/chat/completions";

  static Result<std::unique_ptr<Cloud>> create(CloudSettings settings);
  ~Cloud();

  const CloudSettings& settings() const { return settings_; }
  std::string host() const { return url_.host(); }
  std::string url(std::string_view endpoint) const;
  bool is_online() const { return is_online_; }
  void set_online(bool online) { is_online_ = online; }

  // What keeps every request on the device just now.
  std::optional<Reason> obstacle() const;

  // Sets tokens aside for one attempt, and gives the limit on its reply, which is zero for none.
  std::optional<std::size_t> reserve(std::size_t prompt_tokens, std::size_t max_tokens);
  void settle(std::size_t reserved, std::size_t used);

  // The caller abandons the call when it is done with it. Its thread ends in its own time.
  std::shared_ptr<HttpCall> send(const Transport& transport, std::string_view endpoint,
                                 std::vector<HttpHeader> headers, std::string body,
                                 Reservation body_room = {});

  // As it has been learned from requests that the endpoint accepted.
  Dialect dialect() const;
  void learn(const Dialect& dialect);

  // A circuit breaker. After a request has failed, others back off: twice as long each time, and at
  // least as long as the endpoint asks. Then one request at a time may check whether it is back.
  bool note_start();  // True for that request.
  Error give_up(const Fault& fault, Clock::time_point started);
  void note_success();
  void note_inconclusive();

  Json describe() const;

 private:
  Cloud(CloudSettings settings, Url url)
      : settings_(std::move(settings)), url_(std::move(url)), dialect_(url_.host()) {}

  void note_failure(Clock::time_point started, Clock::duration asked);
  // Some endpoints quote the key in their errors.
  std::string without_key(std::string text) const;

  CloudSettings settings_;
  Url url_;  // Without an endpoint.
  std::atomic<bool> is_online_ = true;

  mutable std::mutex mutex_;
  Dialect dialect_;
  std::uint64_t used_tokens_ = 0;
  std::uint64_t reserved_tokens_ = 0;
  int failures_ = 0;
  Clock::time_point last_failure_;
  Clock::time_point backing_off_until_;
  Clock::time_point checking_until_;
  // Destroying them waits for their transports to return.
  std::list<std::pair<std::shared_ptr<HttpCall>, std::future<void>>> threads_;
};

}  // namespace sedum::router
