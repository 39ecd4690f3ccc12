// What a router judges a reply by: the hidden states of its prompt and of its own tokens, and the
// uncertainty at each token. All but the check of a call is a by-product of computing the reply.
#pragma once

#include <array>
#include <span>
#include <vector>

#include "backends/backend.h"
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

// Scales each layer's part of one token's states to a root mean square of 1.
void normalise_states(std::span<float> states);

// Hidden states are laid out as [probed layer][channel], and are normalised. The answer's tokens
// are those that the model chose, so not those that a constraint forced, and not its reasoning.
struct Evidence {
  // What is wanted.
  bool wants_answer = false;
  bool wants_check = false;
  bool wants_full_entropy = false;
  std::size_t opening_tokens = 0;

  std::vector<float> prompt;   // At its last token.
  std::vector<float> opening;  // Summed over the states from which the first tokens were chosen,
  std::vector<float> answer;   // and over those of all.
  std::vector<float> last;     // Those from which the latest was chosen.
  std::vector<float> check;    // At the question about a call, if that was asked.
  float denial = 0;            // There, the logit of "No" less that of "Yes".
  std::vector<Uncertainty> uncertainties;
  double full_entropy = 0;  // Summed over the tokens, and over the whole vocabulary.
  std::size_t reasoning_tokens = 0;
  bool has_broken_call = false;
};

// Fills in a reply's Evidence from its steps.
class EvidenceRecorder {
 public:
  EvidenceRecorder(Evidence& evidence, const ModelSpec& spec, const Kernels& kernels);

  Evidence& evidence() const { return evidence_; }
  // What a step must give, for its last `rows` tokens.
  HiddenStates watch(std::size_t rows);
  // After that step. The first passes on the last layer's states, which a draft head asks for.
  void copy_last_layer(const HiddenStates& wanted) const;
  void add_prompt();
  // For a token that is about to be chosen from that step's `row`. `allows` may be empty.
  void add_token(std::size_t row, std::span<const float> logits, const Sampler::Filter& allows);
  void forget_answer();

 private:
  std::vector<float> states_at(std::size_t row) const;

  Evidence& evidence_;
  const Kernels& kernels_;
  std::array<std::size_t, kProbedLayers> layers_;
  std::size_t width_;
  std::vector<float> watched_;  // [probed layer][row][channel]
};

}  // namespace sedum
