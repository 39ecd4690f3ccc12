// One transcription's hold on a speech model: its state, and the steps that it takes.
#pragma once

#include "media/log_mel.h"
#include "runtime/model.h"

namespace sedum::speech {

class Ear {
 public:
  // The model has an encoder, and `cancelled` must outlive this.
  static Result<Ear> create(std::shared_ptr<Model> model, const std::atomic<bool>& cancelled);

  const Model& model() const { return *model_; }
  const AudioConfig& hearing() const { return *model_->spec().hearing; }

  // Forgets all else, and runs the encoder. Gives a row of logits for each of its rows, if it has
  // any.
  Result<std::span<float>> hear(std::span<const float> samples,
                                std::size_t most_silence = SIZE_MAX);
  // Gives the decoder these tokens after its last, and gives the logits that follow each of the
  // last `rows` of them, which must be no more than kFewRows.
  Result<std::span<float>> feed(std::span<const Token> tokens, std::size_t rows = 1);
  void forget_tokens() { tokens_.clear(); }
  // The logarithm of the sum of their exponentials.
  float log_total(std::span<const float> logits);

 private:
  Ear(std::shared_ptr<Model> model, const std::atomic<bool>& cancelled, MemoryBudget::Claim room);

  Result<std::span<float>> run(Step step);
  Result<std::span<float>> encode();
  Result<std::span<float>> decode_from(std::size_t position, std::size_t rows);

  std::shared_ptr<Model> model_;
  const std::atomic<bool>* cancelled_;
  MemoryBudget::Claim room_;
  LogMel mel_;
  std::unique_ptr<State> state_;
  // What the state was computed from, in case it is lost with an accelerator.
  std::vector<float> frames_;
  std::vector<Token> tokens_;
  std::vector<float> logits_;
  std::vector<float> exponentials_;
};

}  // namespace sedum::speech
