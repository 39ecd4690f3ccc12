#include "backends/routing.h"

#include <algorithm>

#include "base/portable_math.h"

namespace sedum {
namespace {

float sigmoid(float logit) { return 1 / (1 + portable::exp(-logit)); }

// An insertion sort that keeps only the best. Each choice's weight is left holding its score.
template <typename Score>
void keep_best(std::size_t experts, const Score& score_of, std::span<ExpertChoice> best) {
  for (std::size_t expert = 0; expert < experts; ++expert) {
    const float score = score_of(expert);
    std::size_t place = std::min(expert, best.size());
    for (; place > 0 && score > best[place - 1].weight; --place) {
      if (place < best.size()) best[place] = best[place - 1];
    }
    if (place < best.size()) best[place] = {expert, score};
  }
}

}  // namespace

void choose_experts(const Routing& routing, const float* logits, const float* score_bias,
                    std::span<ExpertChoice> chosen) {
  constexpr float kSigmoidEpsilon = 1e-6F;
  const bool is_softmax = routing.scores == Routing::Scores::kSoftmax;
  // Both kinds of score rise with the logit, so only a bias needs them all worked out.
  const auto score_of = [&](std::size_t expert) {
    return score_bias == nullptr ? logits[expert] : sigmoid(logits[expert]) + score_bias[expert];
  };
  keep_best(routing.experts, score_of, chosen);

  const float peak = logits[chosen[0].expert];
  const auto weight_of = [&](std::size_t expert) {
    return is_softmax ? portable::exp(logits[expert] - peak) : sigmoid(logits[expert]);
  };
  for (ExpertChoice& choice : chosen) choice.weight = weight_of(choice.expert);

  float total = 0;
  if (routing.normalises) {
    for (const ExpertChoice& choice : chosen) total += choice.weight;
    if (!is_softmax) total += kSigmoidEpsilon;
  } else if (is_softmax) {
    for (std::size_t expert = 0; expert < routing.experts; ++expert) total += weight_of(expert);
  } else {
    total = 1;
  }
  for (ExpertChoice& choice : chosen) choice.weight = choice.weight / total * routing.scale;
}

}  // namespace sedum
