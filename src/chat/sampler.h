// Picks the next token: biases and penalties, then temperature, top-k, top-p and min-p, as
// Transformers orders them. The noise for a token depends only on the seed and its position, so a
// reply does not change with what else the process has done or with how its tokens were computed.
//
// Tokens race for their place, as in the Gumbel-max trick: each has noise of its own. Two models
// with like distributions then mostly pick alike, which one number laid along the cumulative
// distribution would not give, and which a draft model needs.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "format/settings.h"
#include "kernels/top_k.h"

namespace sedum {

class Sampler {
 public:
  using Filter = std::function<bool(Token)>;

  // The repetition penalty covers the prompt too; presence and frequency cover only the reply.
  Sampler(const Kernels& kernels, const Sampling& settings, std::uint64_t seed,
          std::span<const Token> prompt, std::vector<Scored> biases = {});

  // The token for the next position, which it then counts as part of the reply. It overwrites the
  // logits.
  Token pick(std::span<float> logits);
  // The same among the tokens that are allowed, if there is one. It asks about few of them.
  std::optional<Token> pick(std::span<float> logits, const Filter& allows);
  // Counts a token that was not its to pick.
  void count(Token token);

  struct Guess {
    Token token;
    float confidence;  // From 0 to 1: how far it was ahead of the rest.
  };
  // What it would pick from these logits, `ahead` positions after the next. It overwrites them.
  Guess guess(std::span<float> logits, std::size_t ahead);

 private:
  bool is_greedy() const;
  void penalise(std::span<float> logits) const;
  Guess sample(std::span<const float> logits, std::span<float> weights, std::uint64_t noise);
  std::uint64_t noise_at(std::size_t position, std::uint64_t attempt = 0) const;
  std::optional<Token> screen(std::span<float> logits, const Filter& allows);
  bool keep_best_allowed(std::span<float> logits, const Filter& allows);
  std::optional<Token> pick_allowed(std::span<float> logits, const Filter& allows);

  const Kernels& kernels_;
  Sampling settings_;
  std::uint64_t seed_;
  std::size_t position_;
  std::unordered_map<Token, int> reply_counts_;  // Zero for a token that is only in the prompt.
  std::vector<Scored> biases_;
  std::vector<Scored> candidates_;
  std::vector<float> weights_;
};

struct LogProbabilities {
  float shift;               // Add it to a logit.
  std::vector<Scored> best;  // Already shifted.
};

// Of the model's own distribution, before any penalty or temperature.
LogProbabilities log_probabilities(const Kernels& kernels, std::span<const float> logits,
                                   std::size_t count);

}  // namespace sedum
