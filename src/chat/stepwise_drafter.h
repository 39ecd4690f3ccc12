// What drafters that run a step for each guess have in common: they time those steps, and guess
// only as far ahead as pays.
//
// A guess is made with the reply's own sampler and noise, so the two pick alike about as often as
// their distributions overlap. The usual rule, of accepting a draft token with some probability,
// was rejected: it keeps a reply's distribution, but not the reply that a seed gives.
#pragma once

#include <array>
#include <chrono>
#include <deque>

#include "chat/drafter.h"

namespace sedum {

class StepwiseDrafter : public Drafter {
 public:
  void add(Token token) final;
  std::vector<Token> draft(const DraftRequest& request) final;
  void stop() final {
    has_stopped_ = true;
    close();
  }

 protected:
  using Clock = std::chrono::steady_clock;
  // Each is over the vocabulary of the model that checks the drafts.
  using Logits = Result<std::span<float>>;

  explicit StepwiseDrafter(std::size_t tokens_to_wait) : tokens_to_wait_(tokens_to_wait) {}

  virtual void append(Token token) = 0;
  virtual bool is_ready() const = 0;
  // These two give the logits that follow the reply so far, and those that follow a guess.
  virtual Logits catch_up(const std::atomic<bool>* cancelled) = 0;
  virtual Logits follow(Token guess, const std::atomic<bool>* cancelled) = 0;
  // None of the others is called from then on.
  virtual void close() = 0;

  bool has_stopped() const { return has_stopped_; }
  void record_step(Clock::time_point start);

 private:
  struct Pending {
    Token token;
    std::size_t confidence_class;
  };

  Result<std::vector<Token>> guess_ahead(const DraftRequest& request, bool is_trial);
  bool is_worth_a_step(const DraftRequest& request, double chance) const;

  std::deque<Pending> pending_;  // Guesses that the reply has yet to bear out.
  HitRate hit_rate_{5, 8};
  std::array<HitRate, 5> by_confidence_{{{1, 4}, {1.8F, 4}, {2.4F, 4}, {3.1F, 4}, {3.8F, 4}}};
  double step_seconds_ = 0;  // Zero until it is measured.
  std::size_t tokens_to_wait_;
  std::size_t next_wait_ = 0;
  bool has_stopped_ = false;
};

}  // namespace sedum
