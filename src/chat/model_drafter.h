// Drafts with a smaller model that has the same tokens.
#pragma once

#include "chat/stepwise_drafter.h"
#include "runtime/session.h"

namespace sedum {

class ModelDrafter final : public StepwiseDrafter {
 public:
  // `vocabulary` is that of the model which checks the drafts.
  ModelDrafter(std::shared_ptr<Executor> executor, std::span<const Token> prompt,
               std::size_t vocabulary);

 private:
  void append(Token token) override;
  bool is_ready() const override { return !tokens_.empty() && !executor_->is_paused(); }
  Logits catch_up(const std::atomic<bool>* cancelled) override;
  Logits follow(Token guess, const std::atomic<bool>* cancelled) override {
    return feed({&guess, 1}, cancelled);
  }
  void close() override;

  Status open();
  Logits feed(std::span<const Token> tokens, const std::atomic<bool>* cancelled);

  std::shared_ptr<Executor> executor_;
  std::shared_ptr<Session> session_;  // From the first draft on.
  SharedReservation room_;
  std::vector<Token> tokens_;  // The start of the conversation, and its latest part.
  std::size_t vocabulary_;
  std::vector<float> logits_;
};

}  // namespace sedum
