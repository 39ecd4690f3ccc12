// What a router judges a reply by: the prompt's hidden states, and the uncertainty at each token.
// All of it is a by-product of computing the reply.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "chat/sampler.h"
#include "nn/model_spec.h"

namespace sedum {

// Measures of the model's own distribution at one token, whatever the sampling. They are taken over
// its likeliest few tokens, which costs a fraction of a pass over them all.
struct Uncertainty {
  float surprise;  // Minus the log-probability of the best token that the rules allow.
  float margin;    // The best token's probability, less the next one's.
  float entropy;
};

// The router reads the residual stream half-way through the layers, at three quarters and at the
// end. Stored calibrations depend on this choice.
inline constexpr std::size_t kProbedLayers = 3;
inline std::array<std::size_t, kProbedLayers> probed_layers(const ModelSpec& spec) {
  const auto after = [&](std::size_t quarters) { return (spec.layers * quarters - 1) / 4; };
  return {after(2), after(3), after(4)};
}

struct Evidence {
  std::array<std::size_t, kProbedLayers> hidden_layers{};
  std::size_t most_tokens = 0;
  bool wants_full_entropy = false;

  std::vector<float> hidden;               // The prompt's last token, after each of those layers.
  std::vector<Uncertainty> uncertainties;  // Of the tokens that were not forced.
  double full_entropy = 0;                 // Summed over those, and over the whole vocabulary.
  bool has_broken_call = false;

  // `allows` may be empty.
  void add(const Kernels& kernels, std::span<const float> logits, const Sampler::Filter& allows);
};

}  // namespace sedum
