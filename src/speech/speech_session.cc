#include "speech/speech_session.h"

#include <cmath>

#include "kernels/top_k.h"

namespace sedum::speech {

Result<SpeechSession> SpeechSession::create(std::shared_ptr<Executor> executor,
                                            const std::atomic<bool>& cancelled) {
  SEDUM_TRY(MemoryBudget::shared().check(executor->bytes_to_transcribe()));
  SEDUM_ASSIGN(Reservation room, Reservation::of(kTranscriptionBytes));
  return SpeechSession(std::move(executor), cancelled, std::move(room));
}

SpeechSession::SpeechSession(std::shared_ptr<Executor> executor, const std::atomic<bool>& cancelled,
                             Reservation room)
    : executor_(std::move(executor)),
      cancelled_(&cancelled),
      room_(std::move(room)),
      mel_(audio(), executor_->kernels()),
      state_(executor_->new_state()) {}

Status SpeechSession::run(const Graph& graph, const StepInput& input, std::size_t logit_rows) {
  logits_.resize(logit_rows * model().spec().vocabulary_size);
  SEDUM_TRY(executor_->run({.graph = &graph,
                            .state = state_.get(),
                            .input = input,
                            .output = {.rows = logit_rows, .values = logits_.data()},
                            .control = {.cancelled = cancelled_}}));
  return executor_->check_finite(logits_);
}

Status SpeechSession::run_encoder() {
  const Graph& encoder = *model().spec().encoder();
  const StepInput input{.values = frames_};
  return run(encoder, input, encoder.result ? encoder.input.step_rows(frames_.size()) : 0);
}

Status SpeechSession::run_decoder(std::size_t position, std::size_t logit_rows) {
  const Graph& decoder = *model().spec().decoder();
  const std::span<const Token> tokens = tokens_;
  const std::size_t most = executor_->max_rows();
  while (tokens.size() - position > most) {
    const std::size_t count = std::min(most, tokens.size() - position - logit_rows);
    SEDUM_TRY(run(decoder, {.tokens = tokens.subspan(position, count), .position = position}, 0));
    position += count;
  }
  return run(decoder, {.tokens = tokens.subspan(position), .position = position}, logit_rows);
}

Result<std::span<float>> SpeechSession::encode(std::span<const float> samples,
                                               std::size_t most_silence) {
  frames_ = mel_.of(samples, most_silence);
  tokens_.clear();
  const Status status =
      executor_->with_recovery(state_, [&](bool /*is_state_new*/) { return run_encoder(); });
  if (!state_->is_on_device()) frames_ = std::vector<float>();
  SEDUM_TRY(status);
  return std::span(logits_);
}

Result<std::span<float>> SpeechSession::feed(std::span<const Token> tokens, std::size_t rows) {
  const std::size_t known = tokens_.size();
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  const auto decode = [&](bool is_state_new) -> Status {
    if (is_state_new) SEDUM_TRY(run_encoder());
    return run_decoder(is_state_new ? 0 : known, rows);
  };
  SEDUM_TRY(executor_->with_recovery(state_, decode));
  return std::span(logits_);
}

float SpeechSession::log_sum_exp(std::span<const float> logits) {
  const Kernels& kernels = executor_->kernels();
  Scored best{};
  find_top_k(kernels, logits, {&best, 1});
  exponentials_.resize(std::max(exponentials_.size(), logits.size()));
  return best.score + std::log(kernels.exponentials(logits.data(), best.score, 1, logits.size(),
                                                    exponentials_.data()));
}

}  // namespace sedum::speech
