#include "runtime/batcher.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace sedum {

std::optional<std::size_t> Batcher::prompt_rows() const {
  constexpr auto kBetweenTokens = std::chrono::milliseconds(100);  // For the app, at the most.
  const std::lock_guard lock(mutex_);
  if (decoding_ == 0 && Clock::now() > last_decoded_ + kBetweenTokens) return std::nullopt;
  return static_cast<std::size_t>(prompt_rows_);
}

Status Batcher::run(const Step& step) {
  Member member{step};
  std::unique_lock lock(mutex_);
  const auto leave = [&](Batcher* /*batcher*/) {
    --decoding_;
    last_decoded_ = Clock::now();
  };
  decoding_ += decodes(step) ? 1 : 0;
  const std::unique_ptr<Batcher, decltype(leave)> leaving(decodes(step) ? this : nullptr, leave);
  waiting_.push_back(&member);
  arrived_.notify_one();
  wait_or_cancel(changed_, lock, step.control.cancelled,
                 [&] { return member.result || (!led_ && !member.taken); });
  // Once its step is running, even a cancelled member must wait: the step writes to its memory.
  if (member.taken) changed_.wait(lock, [&] { return member.result.has_value(); });
  if (member.result) return *member.result;

  waiting_.remove(&member);
  if (led_) return fail(ErrorKind::kCancelled, "cancelled");
  led_ = true;
  // Whatever happens, another must be able to lead.
  const auto resign = [&](Batcher* /*batcher*/) {
    if (!lock.owns_lock()) lock.lock();
    led_ = false;
    changed_.notify_all();
  };
  const std::unique_ptr<Batcher, decltype(resign)> resigning(this, resign);
  return lead(member, lock);
}

// Any prompt's step comes first. Nothing can throw once another member has been taken.
std::size_t Batcher::gather(Member& leader, Members& members) {
  members[0] = &leader;
  std::size_t count = 1;
  std::size_t rows = decodes(leader.step) ? leader.step.input.tokens.size() : 0;
  // A pause can be slept through, and cancelled out of, only by a step that runs alone.
  for (auto next = waiting_.begin(); next != waiting_.end() && !pause_.is_on();) {
    const Step& step = (*next)->step;
    if (is_set(step.control.cancelled) || step.input.adapter != leader.step.input.adapter) break;
    if (!decodes(step) && !decodes(members[0]->step)) {
      ++next;
      continue;
    }
    rows += decodes(step) ? step.input.tokens.size() : 0;
    if (rows > kMaxRows) break;
    (*next)->taken = true;
    members[count] = *next;
    if (!decodes(step)) std::swap(members[0], members[count]);
    ++count;
    next = waiting_.erase(next);
  }
  return count;
}

void Batcher::record_batch(std::span<const Step> steps, Clock::duration took) {
  constexpr double kSlowdown = 2.5;  // Under three, since handing over and sampling take time too.
  constexpr double kLeastRows = kMaxGemvRows + 1;
  patience_ = std::min<Clock::duration>(took / 2, std::chrono::milliseconds(10));
  expected_ = steps.size() + waiting_.size();
  const double seconds = std::chrono::duration<double>(took).count();
  if (decodes(steps[0])) {
    plain_seconds_ = plain_seconds_ == 0
                         ? seconds
                         : std::lerp(plain_seconds_, std::min(seconds, 2 * plain_seconds_), 0.1);
  } else if (steps.size() > 1 && plain_seconds_ > 0 && seconds > 0) {
    const auto rows = static_cast<double>(steps[0].input.tokens.size());
    prompt_rows_ =
        std::clamp(std::lerp(prompt_rows_, rows * kSlowdown * plain_seconds_ / seconds, 0.3),
                   kLeastRows, double{kMaxPromptRows});
  }
}

Status Batcher::lead(Member& leader, std::unique_lock<std::mutex>& lock) {
  // The others of the last batch are still choosing their tokens. Without this wait the first would
  // go alone, and the sessions would settle into two batches.
  arrived_.wait_for(lock, patience_, [&] { return waiting_.size() + 1 >= expected_; });
  lock.unlock();
  const FairLock::Guard guard(fair_lock_, leader.step.control.cancelled);
  if (!guard.granted() || is_set(leader.step.control.cancelled))
    return fail(ErrorKind::kCancelled, "cancelled");
  lock.lock();

  Members members{};
  const std::size_t count = gather(leader, members);
  std::array<Step, kMaxRows + 1> steps{};
  for (std::size_t index = 0; index < count; ++index) steps[index] = members[index]->step;
  lock.unlock();
  const Clock::time_point start = Clock::now();
  std::array<Status, kMaxRows + 1> results;
  results.fill(run_(std::span(steps).first(count)));
  // Some may have room, even if not all have at once.
  if (count > 1 && !results[0].ok() && results[0].error().kind == ErrorKind::kOutOfMemory) {
    for (std::size_t index = 0; index < count; ++index) results[index] = run_({&steps[index], 1});
  }

  lock.lock();
  record_batch(std::span(steps).first(count), Clock::now() - start);
  for (std::size_t index = 0; index < count; ++index)
    members[index]->result = std::move(results[index]);
  return *std::move(leader.result);
}

}  // namespace sedum
