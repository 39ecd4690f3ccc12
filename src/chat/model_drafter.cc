#include "chat/model_drafter.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "chat/sampler.h"

namespace sedum {
namespace {

// It reads only this much of a long prompt, which bounds both its time and its memory. The very
// first tokens stay, because attention rests on them.
constexpr std::size_t kKeptTokens = 512;
constexpr std::size_t kFirstTokens = 4;
constexpr std::size_t kMostTokens = 1536;
// It waits one token of the reply for so many that it has to read, so a short reply pays nothing.
constexpr std::size_t kTokensReadForEach = 64;
// While drafting does not pay, it is tried again after so many tokens, and then ever more seldom.
constexpr std::size_t kFirstWait = 8;
// A token that is gained saves less than a step, since a step gains more than one on average.
constexpr double kStepsForEachToken = 0.7;

std::size_t class_of(float confidence) {
  constexpr std::array kBounds = {0.3F, 0.5F, 0.7F, 0.9F};
  return std::ranges::upper_bound(kBounds, confidence) - kBounds.begin();
}

}  // namespace

ModelDrafter::ModelDrafter(std::shared_ptr<Executor> executor, std::span<const Token> prompt,
                           std::size_t vocabulary)
    : executor_(std::move(executor)), vocabulary_(vocabulary) {
  const std::size_t first = std::min(prompt.size(), kFirstTokens);
  for (const Token token : prompt.first(first)) add(token);
  for (const Token token : prompt.last(std::min(prompt.size() - first, kKeptTokens))) add(token);
  tokens_to_wait_ = tokens_.size() / kTokensReadForEach;
}

void ModelDrafter::add(Token token) {
  if (!executor_) return;
  if (!pending_.empty()) {
    const bool hit = pending_.front().token == token;
    hit_rate_.add(hit);
    by_confidence_[pending_.front().confidence_class].add(hit);
    pending_.pop_front();
    if (!hit) pending_.clear();
  }
  tokens_to_wait_ -= std::min<std::size_t>(tokens_to_wait_, 1);
  const ModelSpec& spec = executor_->model().spec();
  if (is_image_token(token) || std::cmp_greater_equal(token, spec.vocabulary_size)) return;
  tokens_.push_back(token);
  const std::size_t most =
      std::min(kMostTokens, session_ ? session_->context() : spec.context_length);
  if (tokens_.size() + kMaxGemvRows > most && tokens_.size() > kFirstTokens + most / 3)
    tokens_.erase(tokens_.begin() + kFirstTokens,
                  tokens_.end() - static_cast<std::ptrdiff_t>(most / 3));
}

Status ModelDrafter::open() {
  SEDUM_ASSIGN(room_, executor_->reserve_for_reply());
  SEDUM_ASSIGN(session_, Session::create(executor_, /*context=*/0));
  session_->set_cache_scope({}, /*is_private=*/true);  // The app may chat with this model too.
  logits_.resize(std::max(vocabulary_, executor_->model().spec().vocabulary_size));
  return {};
}

Status ModelDrafter::feed(std::span<const Token> tokens, const std::atomic<bool>* cancelled) {
  const auto start = std::chrono::steady_clock::now();
  const std::size_t own = executor_->model().spec().vocabulary_size;
  SEDUM_TRY(session_->feed(tokens, std::span(logits_).first(own), cancelled));
  std::ranges::fill(std::span(logits_).subspan(own), -INFINITY);
  if (tokens.size() > 2) return {};
  // A step that was held up, by a pause or a page fault, must not count for much.
  const double seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  step_seconds_ = step_seconds_ == 0
                      ? seconds
                      : std::lerp(step_seconds_, std::min(seconds, 2 * step_seconds_), 0.2);
  return {};
}

Status ModelDrafter::catch_up(const std::atomic<bool>* cancelled) {
  if (!session_) SEDUM_TRY(open());
  session_->truncate(std::min(common_length(tokens_, session_->tokens()), tokens_.size() - 1));
  SEDUM_TRY(feed(std::span(tokens_).subspan(session_->length()), cancelled));
  // Guesses take several steps, and a recurrence or a window can undo only the last.
  if (!executor_->model().spec().can_rewind_within(session_->length() + kMaxGemvRows))
    session_->keep_snapshot(session_->length(), Session::Keeper::kSession);
  return {};
}

// `chance` is that all the earlier guesses are right.
bool ModelDrafter::is_worth_a_step(const DraftRequest& request, double chance) const {
  const double gain = chance * hit_rate_.chance() * kStepsForEachToken * request.step_seconds;
  return gain > step_seconds_ + request.row_seconds / 2;
}

Result<std::vector<Token>> ModelDrafter::guess_ahead(const DraftRequest& request, bool is_trial) {
  SEDUM_TRY(catch_up(request.cancelled));
  std::vector<Token> drafted;
  for (double chance = 1;;) {
    const Sampler::Guess guess =
        request.sampler->guess(std::span(logits_).first(vocabulary_), drafted.size());
    pending_.push_back({guess.token, class_of(guess.confidence)});
    chance *= by_confidence_[pending_.back().confidence_class].chance();
    const bool repays_row =
        chance * kStepsForEachToken * request.step_seconds > request.row_seconds;
    if (!repays_row && !is_trial) break;
    drafted.push_back(guess.token);
    if (is_trial || drafted.size() == request.most || !is_worth_a_step(request, chance)) break;
    SEDUM_TRY(feed({&guess.token, 1}, request.cancelled));
  }
  return drafted;
}

std::vector<Token> ModelDrafter::draft(const DraftRequest& request) {
  if (!executor_ || tokens_.empty() || tokens_to_wait_ > 0) return {};
  const bool is_trial = !is_worth_a_step(request, 1);
  next_wait_ = is_trial ? std::max(2 * next_wait_, kFirstWait) : 0;
  tokens_to_wait_ = next_wait_;
  pending_.clear();
  Result<std::vector<Token>> drafted = guess_ahead(request, is_trial);
  if (drafted.ok()) return *std::move(drafted);
  session_.reset();
  room_.reset();
  executor_.reset();
  return {};
}

}  // namespace sedum
