// One transcription's use of a speech model: the encoder's output for the present utterance, and
// any tokens that the decoder has been given since.
#pragma once

#include "media/log_mel.h"
#include "runtime/executor.h"

namespace sedum::speech {

class SpeechSession {
 public:
  // It must be a speech model, and `cancelled` must outlive this.
  static Result<SpeechSession> create(std::shared_ptr<Executor> executor,
                                      const std::atomic<bool>& cancelled);

  const Executor& executor() const { return *executor_; }
  const Model& model() const { return executor_->model(); }
  const AudioConfig& audio() const { return *model().spec().audio; }

  // Forgets all else, and runs the encoder. A CTC model gives a row of logits for each of its rows.
  Result<std::span<float>> encode(std::span<const float> samples,
                                  std::size_t most_silence = SIZE_MAX);
  // Gives the decoder these tokens after its last, and gives the logits that follow each of the
  // last `rows` of them, which must be no more than kMaxGemvRows.
  Result<std::span<float>> feed(std::span<const Token> tokens, std::size_t rows = 1);
  void forget_tokens() { tokens_.clear(); }
  float log_sum_exp(std::span<const float> logits);

 private:
  SpeechSession(std::shared_ptr<Executor> executor, const std::atomic<bool>& cancelled,
                Reservation room);

  Status run(const Graph& graph, const StepInput& input, std::size_t logit_rows);
  Status run_encoder();
  Status run_decoder(std::size_t position, std::size_t logit_rows);

  std::shared_ptr<Executor> executor_;
  const std::atomic<bool>* cancelled_;
  Reservation room_;
  LogMel mel_;
  std::unique_ptr<State> state_;
  // What the state was computed from, in case it is lost with an accelerator.
  std::vector<float> frames_;
  std::vector<Token> tokens_;
  std::vector<float> logits_;
  std::vector<float> exponentials_;
};

}  // namespace sedum::speech
