// Drafts with a smaller model that has the same tokens.
//
// It guesses with the reply's own sampler and noise, so the two models pick alike about as often as
// their distributions overlap. The usual rule, of accepting a draft token with some probability,
// was rejected: it keeps a reply's distribution, but not the reply that a seed gives.
#pragma once

#include <array>
#include <deque>

#include "chat/drafter.h"
#include "runtime/session.h"

namespace sedum {

class ModelDrafter final : public Drafter {
 public:
  // `vocabulary` is that of the model which checks the drafts.
  ModelDrafter(std::shared_ptr<Executor> executor, std::span<const Token> prompt,
               std::size_t vocabulary);

  void add(Token token) override;
  std::vector<Token> draft(const DraftRequest& request) override;

 private:
  struct Pending {
    Token token;
    std::size_t confidence_class;
  };

  Status open();
  Status catch_up(const std::atomic<bool>* cancelled);
  Status feed(std::span<const Token> tokens, const std::atomic<bool>* cancelled);
  Result<std::vector<Token>> guess_ahead(const DraftRequest& request, bool is_trial);
  bool is_worth_a_step(const DraftRequest& request, double chance) const;

  std::shared_ptr<Executor> executor_;  // Null once it has failed.
  std::shared_ptr<Session> session_;    // From the first draft on.
  SharedReservation room_;
  std::vector<Token> tokens_;  // The start of the conversation, and its latest part.
  std::size_t vocabulary_;
  std::vector<float> logits_;
  std::deque<Pending> pending_;  // Guesses that the reply has yet to bear out.
  HitRate hit_rate_{5, 8};
  std::array<HitRate, 5> by_confidence_{{{1, 4}, {1.8F, 4}, {2.4F, 4}, {3.1F, 4}, {3.8F, 4}}};
  double step_seconds_ = 0;  // Zero until it is measured.
  std::size_t tokens_to_wait_ = 0;
  std::size_t next_wait_ = 0;
};

}  // namespace sedum
