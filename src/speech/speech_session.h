// One transcription's use of a speech model: the encoder's output for the present utterance, and
// any tokens that the decoder has been given since.
#pragma once

#include "media/log_mel.h"
#include "runtime/executor.h"

namespace sedum::speech {

class SpeechSession {
 public:
  // It must be a speech model, and `cancelled` must outlive this. Only if it `reads_keys` may
  // read_keys() be called.
  static Result<SpeechSession> create(std::shared_ptr<Executor> executor,
                                      const std::atomic<bool>& cancelled, bool reads_keys);

  const Executor& executor() const { return *executor_; }
  const Model& model() const { return executor_->model(); }
  const AudioConfig& audio() const { return *model().spec().audio; }

  // Forgets all else, and runs the encoder. It gives its rows, unless it only fills KV caches.
  Result<std::span<float>> encode(std::span<const float> samples,
                                  std::size_t most_silence = SIZE_MAX);
  // The next rows of a stream, from their frames.
  Result<std::span<float>> encode(std::span<const float> frames, const Stream& stream);
  const LogMel& mel() const { return mel_; }
  // Runs one of a transducer's networks. Its rows last until the next such call.
  Result<std::span<float>> run_network(const Graph& network, const StepInput& input);

  // Gives the decoder these tokens after its last, and gives the logits that follow each of the
  // last `rows` of them, which must be no more than kMaxGemvRows.
  Result<std::span<float>> feed(std::span<const Token> tokens, std::size_t rows = 1,
                                HiddenStates hidden = {});
  void forget_tokens() { tokens_.clear(); }
  void read_keys(std::size_t cache, std::size_t head, std::span<float> out) const {
    executor_->read_keys(*state_, cache, head, out);
  }

  float log_sum_exp(std::span<const float> logits);

 private:
  SpeechSession(std::shared_ptr<Executor> executor, const std::atomic<bool>& cancelled,
                Reservation room, bool reads_keys);

  Status run(Step step, std::vector<float>& results);
  Status run_encoder(const StepInput& input);
  Status run_decoder(std::size_t position, std::size_t logit_rows, HiddenStates hidden);

  std::shared_ptr<Executor> executor_;
  const std::atomic<bool>* cancelled_;
  Reservation room_;
  LogMel mel_;
  std::unique_ptr<State> state_;
  std::unique_ptr<State> network_state_;  // It holds nothing, but cannot be lost.
  // What the state was computed from, in case it is lost with an accelerator.
  std::vector<float> frames_;
  std::vector<Token> tokens_;
  std::vector<float> encoded_;
  std::vector<float> logits_;
  std::vector<float> exponentials_;
};

}  // namespace sedum::speech
