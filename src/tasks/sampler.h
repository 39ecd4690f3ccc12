// Picks the next token: penalties, then temperature, top-k, top-p and min-p, as Transformers orders
// them. The noise for a token depends only on the seed and its position, so a reply does not change
// with what else the process has done or with how its tokens were computed.
#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "format/settings.h"
#include "kernels/greatest.h"

namespace sedum {

class Sampler {
 public:
  // The repetition penalty covers the prompt too; presence and frequency cover only the reply.
  Sampler(const Kernels& kernels, const Sampling& settings, std::uint64_t seed,
          std::span<const Token> prompt);

  // The token for the next position, which it then counts as part of the reply. It overwrites the
  // logits.
  Token pick(std::span<float> logits);

 private:
  void penalise(std::span<float> logits) const;
  Token sample(std::span<float> logits);
  double uniform() const;

  const Kernels& kernels_;
  Sampling settings_;
  std::uint64_t seed_;
  std::size_t position_;
  std::unordered_map<Token, int> reply_counts_;  // Zero for a token that is only in the prompt.
  std::vector<Scored> candidates_;
};

struct LogProbabilities {
  float shift;               // Add it to a logit.
  std::vector<Scored> best;  // Already shifted.
};

// Of the model's own distribution, before any penalty or temperature.
LogProbabilities log_probabilities(const Kernels& kernels, std::span<const float> logits,
                                   std::size_t count);

}  // namespace sedum
