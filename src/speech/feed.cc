#include "speech/feed.h"

#include <utility>

#include "platform/pause.h"

namespace sedum::speech {
namespace {

constexpr std::size_t kMostWaitingSeconds = 30;

}  // namespace

Status Feed::push(std::span<const float> samples) {
  const auto [rate, channels] = resampler_.format();
  if (samples.size() % channels != 0) {
    return fail(ErrorKind::kInvalidArgument, "{} samples are not whole frames of {} channels",
                samples.size(), channels);
  }
  const std::lock_guard lock(mutex_);
  if (waiting_.size() >= kMostWaitingSeconds * rate * channels) {
    return fail(ErrorKind::kBusy,
                "{} seconds of sound are waiting; pull the reply, and push this again",
                kMostWaitingSeconds);
  }
  waiting_.insert(waiting_.end(), samples.begin(), samples.end());
  changed_.notify_all();
  return {};
}

void Feed::finish() {
  const std::lock_guard lock(mutex_);
  is_finished_ = true;
  changed_.notify_all();
}

void Feed::wait(const std::atomic<bool>& cancelled) {
  std::unique_lock lock(mutex_);
  wait_or_cancel(changed_, lock, &cancelled, [&] { return is_finished_ || !waiting_.empty(); });
}

Result<bool> Feed::read(std::vector<float>& out) {
  std::unique_lock lock(mutex_);
  const std::vector<float> samples = std::exchange(waiting_, {});
  const bool is_last = is_finished_;
  lock.unlock();
  SEDUM_TRY(resampler_.push(samples, out));
  if (is_last) SEDUM_TRY(resampler_.finish(out));
  return !is_last;
}

}  // namespace sedum::speech
