#include "speech/ear.h"

#include <cmath>

#include "kernels/greatest.h"
#include "runtime/transcription_bytes.h"

namespace sedum::speech {

Result<Ear> Ear::create(std::shared_ptr<Model> model, const std::atomic<bool>& cancelled) {
  SEDUM_TRY(model->check_room(transcription_bytes(*model)));
  SEDUM_ASSIGN(MemoryBudget::Claim room, MemoryBudget::shared().claim(Model::kTranscriptionBytes));
  return Ear(std::move(model), cancelled, std::move(room));
}

Ear::Ear(std::shared_ptr<Model> model, const std::atomic<bool>& cancelled, MemoryBudget::Claim room)
    : model_(std::move(model)),
      cancelled_(&cancelled),
      room_(std::move(room)),
      mel_(hearing(), model_->kernels()),
      state_(model_->new_state()) {}

Result<std::span<float>> Ear::run(Step step) {
  logits_.resize(step.logit_rows * model_->spec().vocabulary_size());
  step.state = state_.get();
  step.logits = logits_.data();
  step.cancelled = cancelled_;
  SEDUM_TRY(model_->run(step));
  SEDUM_TRY(model_->check_finite(logits_));
  return std::span(logits_);
}

Result<std::span<float>> Ear::hear(std::span<const float> samples, std::size_t most_silence) {
  frames_ = mel_.of(samples, most_silence);
  tokens_.clear();
  Result<std::span<float>> logits = encode();
  if (!logits.ok() && model_->has_lost(*state_)) {
    state_ = model_->new_state();
    logits = encode();
  }
  if (!state_->is_on_device()) frames_ = std::vector<float>();
  return logits;
}

Result<std::span<float>> Ear::encode() {
  const std::size_t rows = hearing().rows_for(frames_.size() / hearing().bins);
  return run({.logit_rows = model_->spec().has_decoder() ? 0 : rows, .frames = frames_});
}

Result<std::span<float>> Ear::feed(std::span<const Token> tokens, std::size_t rows) {
  const std::size_t known = tokens_.size();
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  Result<std::span<float>> logits = decode_from(known, rows);
  if (logits.ok() || !model_->has_lost(*state_)) return logits;
  state_ = model_->new_state();
  SEDUM_TRY(encode());
  return decode_from(0, rows);
}

Result<std::span<float>> Ear::decode_from(std::size_t position, std::size_t rows) {
  const std::size_t most = model_->max_rows();
  while (tokens_.size() - position > most) {
    const std::size_t count = std::min(most, tokens_.size() - position - rows);
    SEDUM_TRY(run({.tokens = std::span(tokens_).subspan(position, count), .position = position}));
    position += count;
  }
  return run(
      {.tokens = std::span(tokens_).subspan(position), .position = position, .logit_rows = rows});
}

float Ear::log_total(std::span<const float> logits) {
  Scored best{};
  find_greatest(model_->kernels(), logits, {&best, 1});
  exponentials_.resize(std::max(exponentials_.size(), logits.size()));
  return best.score + std::log(model_->kernels().exponentials(logits.data(), best.score, 1,
                                                              logits.size(), exponentials_.data()));
}

}  // namespace sedum::speech
