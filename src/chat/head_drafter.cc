#include "chat/head_drafter.h"

namespace sedum {

HeadDrafter::HeadDrafter(Session& session, std::shared_ptr<Executor> separate)
    : StepwiseDrafter(/*tokens_to_wait=*/0),
      executor_(session.executor()),
      separate_(std::move(separate)),
      run_(session, separate_ ? *separate_ : session.executor()) {}

HiddenStates HeadDrafter::watch(std::span<const Token> checked) {
  if (has_stopped()) return {};
  checked_.assign(checked.begin(), checked.end());
  next_row_ = 0;
  return run_.hidden_states_for(checked.size() + 1);
}

void HeadDrafter::append(Token token) {
  has_latest_token_ = next_row_.has_value();
  if (!next_row_) return;
  const std::size_t row = *next_row_;
  run_.add(row, token);
  next_row_.reset();
  if (row < checked_.size() && checked_[row] == token) next_row_ = row + 1;
}

void HeadDrafter::close() {
  logits_ = std::vector<float>();
  run_.close();
}

// Several replies share each of the model's steps, but each would run the head for itself.
bool HeadDrafter::is_ready() const {
  return has_latest_token_ && executor_.replies() == 1 && run_.can_predict();
}

HeadDrafter::Logits HeadDrafter::catch_up(const std::atomic<bool>* cancelled) {
  const bool is_warm = !logits_.empty();
  logits_.resize(executor_.model().spec().vocabulary_size);
  const Clock::time_point start = Clock::now();
  SEDUM_TRY(run_.predict(logits_, cancelled));
  if (is_warm) record_step(start);
  return std::span(logits_);
}

HeadDrafter::Logits HeadDrafter::follow(Token guess, const std::atomic<bool>* cancelled) {
  const Clock::time_point start = Clock::now();
  SEDUM_TRY(run_.extend(guess, logits_, cancelled));
  record_step(start);
  return std::span(logits_);
}

}  // namespace sedum
