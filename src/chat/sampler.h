// Picks the next token: biases and penalties, then temperature, top-k, top-p and min-p, as
// Transformers orders them. The noise for a token depends only on the seed and its position, so a
// reply does not change with what else the process has done or with how its tokens were computed.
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

 private:
  bool is_greedy() const;
  void penalise(std::span<float> logits) const;
  Token sample(std::span<const float> logits, std::span<float> weights, double noise);
  double uniform(std::uint64_t attempt = 0) const;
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
