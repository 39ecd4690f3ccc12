// One reply's speculative decoding: which of its drafters to believe, and what checking them costs.
#pragma once

#include <memory>

#include "chat/lookup_drafter.h"
#include "runtime/session.h"

namespace sedum {

class Speculation {
 public:
  // The session must outlive it.
  Speculation(Session& session, std::span<const Token> prompt);

  void add(Token token);
  std::vector<Token> draft(std::size_t most, Sampler& sampler, const std::atomic<bool>* cancelled);
  // What the step that checks this draft must give besides logits.
  HiddenStates watch(std::span<const Token> draft);
  // Of a step that checked a draft, or that had none.
  void record_step(std::size_t rows, double seconds);

 private:
  // Running means over the recent steps, for a straight line of seconds against rows.
  struct StepTimes {
    double rows = 0;
    double seconds = 0;
    double row_variance = 0;
    double covariance = 0;
    std::size_t count = 0;
  };

  LookupDrafter lookup_;
  std::unique_ptr<Drafter> model_;  // A draft model or a draft head, if there is either.
  StepTimes times_;
  std::optional<Dispensable> memory_;  // Of `model_`, which is used only through this.
};

}  // namespace sedum
