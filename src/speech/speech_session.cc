#include "speech/speech_session.h"

#include <cmath>

#include "kernels/top_k.h"

namespace sedum::speech {

Result<SpeechSession> SpeechSession::create(std::shared_ptr<Executor> executor,
                                            const std::atomic<bool>& cancelled, bool reads_keys) {
  SEDUM_TRY(MemoryBudget::shared().check(executor->bytes_to_transcribe()));
  SEDUM_ASSIGN(Reservation room, Reservation::of(executor->model().spec().transcription_bytes()));
  return SpeechSession(std::move(executor), cancelled, std::move(room), reads_keys);
}

SpeechSession::SpeechSession(std::shared_ptr<Executor> executor, const std::atomic<bool>& cancelled,
                             Reservation room, bool reads_keys)
    : executor_(std::move(executor)),
      cancelled_(&cancelled),
      room_(std::move(room)),
      mel_(audio(), executor_->kernels()),
      state_(reads_keys ? executor_->new_host_state() : executor_->new_state()),
      network_state_(executor_->new_host_state()) {}

Status SpeechSession::run(Step step, std::vector<float>& results) {
  results.resize(step.output.rows * step.graph->result_width());
  step.output.values = results.data();
  step.control.cancelled = cancelled_;
  SEDUM_TRY(executor_->run(step));
  return executor_->check_finite(results);
}

Status SpeechSession::run_encoder(const StepInput& input) {
  const Graph& encoder = *model().spec().encoder();
  const std::size_t rows = encoder.result ? encoder.input.step_rows(input.values.size()) : 0;
  return run({&encoder, state_.get(), input, {.rows = rows}}, encoded_);
}

Status SpeechSession::run_decoder(std::size_t position, std::size_t logit_rows,
                                  HiddenStates hidden) {
  const auto run_next = [&](std::size_t count, const StepOutput& output) {
    const StepInput input{.tokens = std::span(tokens_).subspan(position, count),
                          .position = position};
    position += count;
    return run({model().spec().decoder(), state_.get(), input, output}, logits_);
  };
  const std::size_t most = executor_->max_rows();
  while (tokens_.size() - position > most)
    SEDUM_TRY(run_next(std::min(most, tokens_.size() - position - logit_rows), {}));
  return run_next(tokens_.size() - position, {.rows = logit_rows, .hidden = hidden});
}

Result<std::span<float>> SpeechSession::encode(std::span<const float> samples,
                                               std::size_t most_silence) {
  frames_ = mel_.of(samples, most_silence);
  frames_.insert(frames_.begin(), audio().leading_frames() * audio().bins, 0.0F);
  tokens_.clear();
  const Status status = executor_->with_recovery(
      state_, [&](bool /*is_state_new*/) { return run_encoder({.values = frames_}); });
  if (!state_->is_on_device()) frames_ = std::vector<float>();
  SEDUM_TRY(status);
  return std::span(encoded_);
}

Result<std::span<float>> SpeechSession::encode(std::span<const float> frames,
                                               const Stream& stream) {
  SEDUM_TRY(run_encoder({.values = frames, .stream = stream}));
  return std::span(encoded_);
}

Result<std::span<float>> SpeechSession::run_network(const Graph& network, const StepInput& input) {
  const std::size_t rows = network.input.step_rows(input.values.size());
  SEDUM_TRY(run({&network, network_state_.get(), input, {.rows = rows}}, logits_));
  return std::span(logits_);
}

Result<std::span<float>> SpeechSession::feed(std::span<const Token> tokens, std::size_t rows,
                                             HiddenStates hidden) {
  const std::size_t known = tokens_.size();
  tokens_.insert(tokens_.end(), tokens.begin(), tokens.end());
  const auto decode = [&](bool is_state_new) -> Status {
    if (is_state_new) SEDUM_TRY(run_encoder({.values = frames_}));
    return run_decoder(is_state_new ? 0 : known, rows, hidden);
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
