// One reply's speculative decoding: which of its drafters to believe, and what checking them costs.
#pragma once

#include <memory>

#include "chat/lookup_drafter.h"
#include "runtime/executor.h"

namespace sedum {

class Speculation {
 public:
  Speculation(const Executor& executor, std::span<const Token> prompt);

  void add(Token token);
  std::vector<Token> draft(std::size_t most, Sampler& sampler, const std::atomic<bool>* cancelled);
  // Of a step that checked a draft, or that had none.
  void record_step(std::size_t rows, double seconds);
  // Frees what a draft model holds, for the rest of the reply. Gives whether there was one.
  bool drop_model();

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
  std::unique_ptr<Drafter> model_;  // Optional.
  StepTimes times_;
};

}  // namespace sedum
