#include "router/observe.h"

#include <future>
#include <mutex>
#include <shared_mutex>

#include "chat/openai.h"
#include "chat/reply.h"
#include "router/calibration.h"
#include "router/grading.h"

namespace sedum::router {
namespace {

constexpr std::size_t kTogether = 6;

// The replies that are under way. Cancelling reaches them even while their model is paused.
class Replies {
 public:
  void add(const std::shared_ptr<Reply>& reply) {
    const std::lock_guard lock(mutex_);
    if (is_cancelled_) reply->cancel();
    std::erase_if(replies_, [](const std::weak_ptr<Reply>& other) { return other.expired(); });
    replies_.push_back(reply);
  }

  void cancel() {
    const std::lock_guard lock(mutex_);
    is_cancelled_ = true;
    for (const std::weak_ptr<Reply>& each : replies_) {
      if (const std::shared_ptr<Reply> reply = each.lock()) reply->cancel();
    }
  }

  bool is_cancelled() const { return is_cancelled_; }

 private:
  std::mutex mutex_;
  std::atomic<bool> is_cancelled_ = false;
  std::vector<std::weak_ptr<Reply>> replies_;
};

Result<Answer> answer(const std::shared_ptr<Session>& session, const std::string& request,
                      Replies& replies, Evidence& evidence) {
  SEDUM_ASSIGN(auto greedy, read_request(request, measure_request(request), session->model()));
  greedy->options.sampling.temperature = 0;
  SEDUM_ASSIGN(Session::Lease lease, Session::lease(session));
  SEDUM_ASSIGN(const std::shared_ptr<Reply> reply,
               Reply::start(std::move(lease), std::move(greedy), &evidence));
  replies.add(reply);
  while (true) {
    const Result<Event> event = reply->next();
    // An answer that is not valid is a wrong one.
    if (!event.ok() && event.error().kind == ErrorKind::kInvalidAnswer) return Answer();
    if (!event.ok()) return event.error();
    if (const auto* result = unboxed<ChatResult>(*event)) return result->answer;
  }
}

Observation observe_one(const std::shared_ptr<Session>& session, const Example& example,
                        Replies& replies) {
  Evidence evidence{.wants_answer = true,
                    .wants_check = true,
                    .wants_full_entropy = true,
                    .opening_tokens = kOpeningTokens};
  const Result<Answer> given = answer(session, example.request, replies, evidence);
  if (!given.ok()) return {.error = given.error()};
  const std::size_t tokens = std::max<std::size_t>(evidence.uncertainties.size(), 1);
  Observation observation{.sample = Sample::of(evidence),
                          .reply = reply_text(*given),
                          .entropy = evidence.full_entropy / static_cast<double>(tokens)};
  observation.opens_with_reasoning =
      !example.has_tools && evidence.reasoning_tokens >= kOpeningTokens;
  observation.sample.kind = example.kind;
  observation.sample.is_wrong = !is_right(example, *given);
  return observation;
}

}  // namespace

std::uint64_t observation_bytes(const Model& model, std::size_t max_tokens) {
  // A token's text, in a buffer that grows by doubling, and again in a report.
  constexpr std::uint64_t kBytesPerToken = 24;
  constexpr std::size_t kBytesPerRequest = 1024;
  const std::size_t tokens = std::min<std::size_t>(max_tokens, model.spec().context_length);
  return sample_bytes(model.spec()) + tokens * kBytesPerToken + kBytesPerRequest;
}

void Observer::rest() {
  sessions_.clear();
  executor_->snapshots().forget(this, 0);
}

Status Observer::open_sessions() {
  if (!sessions_.empty()) return {};
  const Model& model = executor_->model();
  const std::uint64_t most_bytes =
      model.file().size() + kTogether * executor_->state_bytes(model.spec().context_length);
  const std::size_t count = MemoryBudget::shared().has_spare(most_bytes) ? kTogether : 1;
  tools_ = 0;
  while (sessions_.size() < count) {
    SEDUM_ASSIGN(std::shared_ptr<Session> session, Session::create(executor_, 0));
    session->lend_system_prompts_to(this);
    sessions_.push_back(std::move(session));
  }
  return {};
}

Status Observer::observe(std::span<const Example> examples,
                         std::span<std::optional<Observation>> results, const Progress& progress) {
  SEDUM_TRY(open_sessions());
  std::atomic<std::size_t> done =
      results.size() - std::ranges::count_if(results, std::logical_not());
  std::mutex taking;
  std::size_t next = 0;
  std::shared_mutex answering;
  Replies replies;
  const bool is_background = BackgroundTask::is_current_thread();
  const auto work = [&](const std::shared_ptr<Session>& session) {
    BackgroundTask::set_current_thread(is_background);
    while (!replies.is_cancelled()) {
      std::unique_lock take(taking);
      while (next < examples.size() && results[next]) ++next;
      if (next == examples.size()) return;
      const std::size_t index = next++;
      // The first with new tools goes alone, so that the others find its prompt computed.
      std::unique_lock alone(answering, std::defer_lock);
      std::shared_lock together(answering, std::defer_lock);
      const std::uint64_t tools = examples[index].tools_checksum;
      std::exchange(tools_, tools) == tools ? together.lock() : alone.lock();
      if (alone.owns_lock()) executor_->snapshots().forget(this, 0);
      take.unlock();
      Observation observation = observe_one(session, examples[index], replies);
      if (replies.is_cancelled()) return;
      results[index] = std::move(observation);
      ++done;
    }
  };

  std::vector<std::future<void>> workers;
  // However this ends, the workers must stop before they are waited for.
  const auto stop = [](Replies* all) { all->cancel(); };
  const std::unique_ptr<Replies, decltype(stop)> stopping(&replies, stop);
  workers.reserve(sessions_.size());
  for (const auto& session : sessions_)
    workers.push_back(std::async(std::launch::async, work, session));
  // In the background, this is how long the app's own request may have to wait.
  const std::chrono::milliseconds interval(is_background ? 5 : 100);
  for (std::future<void>& worker : workers) {
    do {
      SEDUM_TRY(report(progress, "calibrate", "the router", done, examples.size()));
    } while (worker.wait_for(interval) == std::future_status::timeout);
    worker.get();
  }
  return {};
}

}  // namespace sedum::router
