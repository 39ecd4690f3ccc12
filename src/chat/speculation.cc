#include "chat/speculation.h"

#include <algorithm>

#include "chat/head_drafter.h"
#include "chat/model_drafter.h"

namespace sedum {
namespace {

// A lookup this long is in the middle of copying, which it does better than a model, and for free.
constexpr std::size_t kConfidentLookup = 3;
// Until steps of several sizes have been timed, a further row is taken to cost this share of one.
constexpr double kRowShare = 0.1;
constexpr double kImaginedRowVariance = 0.5;
constexpr std::size_t kRecentSteps = 32;

}  // namespace

Speculation::Speculation(Session& session, std::span<const Token> prompt) : lookup_(prompt) {
  const ModelSpec& spec = session.model().spec();
  std::shared_ptr<Executor> draft = session.executor().draft();
  if (draft && !draft->model().spec().is_draft_head()) {
    model_ = std::make_unique<ModelDrafter>(std::move(draft), prompt, spec.vocabulary_size);
  } else if (draft || spec.draft_head) {
    model_ = std::make_unique<HeadDrafter>(session, std::move(draft));
  }
  if (model_) memory_.emplace(session.executor().drafters(), [this] { model_->stop(); });
}

void Speculation::add(Token token) {
  lookup_.add(token);
  if (model_) memory_->use([&] { model_->add(token); });
}

HiddenStates Speculation::watch(std::span<const Token> draft) {
  return model_ ? memory_->use([&] { return model_->watch(draft); }) : HiddenStates{};
}

std::vector<Token> Speculation::draft(std::size_t most, Sampler& sampler,
                                      const std::atomic<bool>* cancelled) {
  std::vector<Token> copied = lookup_.draft({.most = most});
  if (!model_ || times_.count == 0 || copied.size() >= std::min(most, kConfidentLookup))
    return copied;

  const double assumed = kRowShare * times_.seconds / (1 + kRowShare * (times_.rows - 1));
  const double fitted = (times_.covariance + kImaginedRowVariance * assumed) /
                        (times_.row_variance + kImaginedRowVariance);
  const double row_seconds = std::clamp(fitted, assumed / 2, times_.seconds / times_.rows);
  const DraftRequest request{.most = most,
                             .sampler = &sampler,
                             .step_seconds = times_.seconds - row_seconds * (times_.rows - 1),
                             .row_seconds = row_seconds,
                             .cancelled = cancelled};
  std::vector<Token> guessed = memory_->use([&] { return model_->draft(request); });
  return guessed.empty() ? copied : guessed;
}

void Speculation::record_step(std::size_t rows, double seconds) {
  if (rows > kMaxGemvRows) return;
  // A step that was held up, by a pause or by another session, must not count for much.
  if (times_.count > 0) seconds = std::min(seconds, 3 * times_.seconds);
  const double weight = 1 / static_cast<double>(std::min(++times_.count, kRecentSteps));
  const double more_rows = static_cast<double>(rows) - times_.rows;
  const double more_seconds = seconds - times_.seconds;
  times_.rows += weight * more_rows;
  times_.seconds += weight * more_seconds;
  times_.row_variance = (1 - weight) * (times_.row_variance + weight * more_rows * more_rows);
  times_.covariance = (1 - weight) * (times_.covariance + weight * more_rows * more_seconds);
}

}  // namespace sedum
