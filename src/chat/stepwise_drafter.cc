#include "chat/stepwise_drafter.h"

#include <algorithm>
#include <cmath>

#include "chat/sampler.h"

namespace sedum {
namespace {

// While drafting does not pay, it is tried again after so many tokens, and then ever more seldom.
constexpr std::size_t kFirstWait = 8;
// A token that is gained saves less than a step, since a step gains more than one on average.
constexpr double kStepsForEachToken = 0.7;

std::size_t class_of(float confidence) {
  constexpr std::array kBounds = {0.3F, 0.5F, 0.7F, 0.9F};
  return std::ranges::upper_bound(kBounds, confidence) - kBounds.begin();
}

}  // namespace

void StepwiseDrafter::add(Token token) {
  if (has_stopped_) return;
  if (!pending_.empty()) {
    const bool hit = pending_.front().token == token;
    hit_rate_.add(hit);
    by_confidence_[pending_.front().confidence_class].add(hit);
    pending_.pop_front();
    if (!hit) pending_.clear();
  }
  tokens_to_wait_ -= std::min<std::size_t>(tokens_to_wait_, 1);
  append(token);
}

// A step that was held up, by a pause or a page fault, must not count for much.
void StepwiseDrafter::record_step(Clock::time_point start) {
  const double seconds = std::chrono::duration<double>(Clock::now() - start).count();
  step_seconds_ = step_seconds_ == 0
                      ? seconds
                      : std::lerp(step_seconds_, std::min(seconds, 2 * step_seconds_), 0.2);
}

// `chance` is that all the earlier guesses are right.
bool StepwiseDrafter::is_worth_a_step(const DraftRequest& request, double chance) const {
  const double gain = chance * hit_rate_.chance() * kStepsForEachToken * request.step_seconds;
  return gain > step_seconds_ + request.row_seconds / 2;
}

Result<std::vector<Token>> StepwiseDrafter::guess_ahead(const DraftRequest& request,
                                                        bool is_trial) {
  SEDUM_ASSIGN(std::span<float> logits, catch_up(request.cancelled));
  std::vector<Token> drafted;
  for (double chance = 1;;) {
    const Sampler::Guess guess = request.sampler->guess(logits, drafted.size());
    pending_.push_back({guess.token, class_of(guess.confidence)});
    chance *= by_confidence_[pending_.back().confidence_class].chance();
    const bool repays_row =
        chance * kStepsForEachToken * request.step_seconds > request.row_seconds;
    if (!repays_row && !is_trial) break;
    drafted.push_back(guess.token);
    if (is_trial || drafted.size() == request.most || !is_worth_a_step(request, chance)) break;
    SEDUM_ASSIGN(logits, follow(guess.token, request.cancelled));
  }
  return drafted;
}

std::vector<Token> StepwiseDrafter::draft(const DraftRequest& request) {
  if (has_stopped_ || tokens_to_wait_ > 0 || !is_ready()) return {};
  const bool is_trial = !is_worth_a_step(request, 1);
  next_wait_ = is_trial ? std::max(2 * next_wait_, kFirstWait) : 0;
  tokens_to_wait_ = next_wait_;
  pending_.clear();
  Result<std::vector<Token>> drafted = guess_ahead(request, is_trial);
  if (drafted.ok()) return *std::move(drafted);
  stop();
  return {};
}

}  // namespace sedum
