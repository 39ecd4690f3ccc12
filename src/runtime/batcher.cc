#include "runtime/batcher.h"

#include <algorithm>
#include <array>

namespace sedum {

Status Batcher::run(const Step& step) {
  Member member{step};
  std::unique_lock lock(mutex_);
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

Status Batcher::lead(Member& leader, std::unique_lock<std::mutex>& lock) {
  // The others of the last batch are still choosing their tokens. Without this wait the first would
  // go alone, and the sessions would settle into two batches.
  arrived_.wait_for(lock, patience_, [&] { return waiting_.size() + 1 >= expected_; });
  lock.unlock();
  const FairLock::Guard guard(fair_lock_, leader.step.control.cancelled);
  if (!guard.granted() || is_set(leader.step.control.cancelled))
    return fail(ErrorKind::kCancelled, "cancelled");
  lock.lock();

  std::array<Step, kMaxRows> steps{leader.step};
  std::array<Member*, kMaxRows> members{&leader};
  std::size_t count = 1;
  // A pause can be slept through, and cancelled out of, only by a step that runs alone.
  for (std::size_t rows = leader.step.input.tokens.size(); !waiting_.empty() && !pause_.is_on();
       ++count) {
    Member& next = *waiting_.front();
    rows += next.step.input.tokens.size();
    if (rows > kMaxRows || is_set(next.step.control.cancelled)) break;
    if (next.step.input.adapter != leader.step.input.adapter) break;
    next.taken = true;
    steps[count] = next.step;
    members[count] = &next;
    waiting_.pop_front();
  }
  lock.unlock();
  const Clock::time_point start = Clock::now();
  std::array<Status, kMaxRows> results;
  results.fill(run_(std::span(steps).first(count)));
  // Some may have room, even if not all have at once.
  if (count > 1 && !results[0].ok() && results[0].error().kind == ErrorKind::kOutOfMemory) {
    for (std::size_t index = 0; index < count; ++index) results[index] = run_({&steps[index], 1});
  }

  lock.lock();
  patience_ = std::min<Clock::duration>((Clock::now() - start) / 2, std::chrono::milliseconds(10));
  expected_ = count + waiting_.size();
  for (std::size_t index = 1; index < count; ++index)
    members[index]->result = std::move(results[index]);
  return results[0];
}

}  // namespace sedum
