#include "server/completion.h"

#include <atomic>
#include <chrono>

#include "server/watch.h"

namespace sedum::server {
namespace {

using Clock = std::chrono::steady_clock;

}  // namespace

Completion::Completion(OpenAiRequest request, std::shared_ptr<const OpenModel> model,
                       Slots::Lease slot, const Options& options, std::function<bool()> has_gone)
    : request_(std::move(request)),
      model_(std::move(model)),
      slot_(std::move(slot)),
      options_(options),
      has_gone_(std::move(has_gone)),
      session_(slot_->session_for(model_, options.context)),
      reply_(start(0)) {}

Reply Completion::start(std::size_t choice) {
  const std::string request = request_.for_choice(choice);
  return options_.router ? options_.router->generate(session_, request)
                         : session_.generate(request);
}

// False if the client has gone.
bool Completion::run(OpenAiResponse& response, const std::function<void()>& tick) {
  std::atomic<bool> is_abandoned = false;
  for (std::size_t index = 0; index < request_.choices(); ++index) {
    if (index > 0) reply_ = start(index);
    response.start_choice(index);
    const Watch watch([&] {
      if (!has_gone_()) return tick();
      is_abandoned = true;
      reply_->cancel();
    });
    for (const Event& event : *reply_) {
      if (is_abandoned) return false;
      response.add(event);
    }
  }
  return true;
}

Json Completion::whole() {
  OpenAiResponse response(request_, *model_, nullptr);
  return run(response, [] {}) ? response.finish() : Json();
}

void Completion::stream(const std::function<bool(std::string_view)>& write) {
  std::mutex writing;
  Clock::time_point last_write = Clock::now();
  bool is_stalled = false;  // A client that has stopped reading must not keep its slot.
  const auto send_text = [&](const std::string& text) {
    const std::lock_guard lock(writing);
    is_stalled = is_stalled || !write(text);
    last_write = Clock::now();
    return !is_stalled;
  };
  const auto send = [&](const Json& chunk) {
    if (!send_text("data: " + dump(chunk) + "\n\n")) throw ApiError(400, "the client has gone");
  };
  const auto ping_if_silent = [&] {
    std::unique_lock lock(writing);
    const bool is_due = Clock::now() - last_write >= std::chrono::seconds(options_.ping_seconds);
    lock.unlock();
    if (options_.ping_seconds > 0 && is_due) send_text(": ping\n\n");
  };

  try {
    OpenAiResponse response(request_, *model_, send);
    if (!run(response, ping_if_silent)) return;
    response.finish();
    send_text("data: [DONE]\n\n");
  } catch (const std::exception& exception) {
    send_text("data: " + dump(ApiError::from(exception).body()) + "\n\n");
  }
}

}  // namespace sedum::server
