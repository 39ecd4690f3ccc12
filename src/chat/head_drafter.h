// Drafts with a multi-token head, from the hidden states of the steps that check its drafts.
#pragma once

#include "chat/stepwise_drafter.h"
#include "runtime/draft_head_run.h"

namespace sedum {

class HeadDrafter final : public StepwiseDrafter {
 public:
  // Without `separate`, the head is the one in the file of the session's model.
  HeadDrafter(Session& session, std::shared_ptr<Executor> separate);

  HiddenStates watch(std::span<const Token> checked) override;

 private:
  void append(Token token) override;
  bool is_ready() const override;
  Logits catch_up(const std::atomic<bool>* cancelled) override;
  Logits follow(Token guess, const std::atomic<bool>* cancelled) override;
  void close() override;

  const Executor& executor_;
  std::shared_ptr<Executor> separate_;
  DraftHeadRun run_;
  std::vector<Token> checked_;
  // The row of that step whose logits give the next token, until the reply leaves the draft.
  std::optional<std::size_t> next_row_;
  bool has_latest_token_ = false;
  std::vector<float> logits_;
};

}  // namespace sedum
