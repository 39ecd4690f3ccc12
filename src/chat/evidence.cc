#include "chat/evidence.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace sedum {
namespace {

constexpr std::size_t kLikeliest = 16;

double entropy_of(const Kernels& kernels, std::span<const float> logits, float peak) {
  std::vector<float> weights(logits.size());
  const double total = kernels.exponentials(logits.data(), peak, 1, logits.size(), weights.data());
  double weighted = 0;
  for (std::size_t token = 0; token < logits.size(); ++token) {
    weighted += weights[token] * (peak - logits[token]);
  }
  return weighted / total + std::log(total);
}

}  // namespace

void Evidence::add(const Kernels& kernels, std::span<const float> logits,
                   const Sampler::Filter& allows) {
  if (uncertainties.size() == most_tokens) return;
  std::array<Scored, kLikeliest> storage{};
  const std::span best = std::span(storage).first(std::min(kLikeliest, logits.size()));
  find_top_k(kernels, logits, best);

  const float peak = best[0].score;
  float total = 0;
  float weighted = 0;
  for (const Scored& scored : best) {
    const float weight = std::exp(scored.score - peak);
    total += weight;
    weighted += weight * (peak - scored.score);
  }
  const auto allowed = std::find_if(best.begin(), best.end() - 1, [&](const Scored& scored) {
    return !allows || allows(scored.token);
  });
  uncertainties.push_back({.surprise = peak - allowed->score + std::log(total),
                           .margin = (1 - std::exp(storage[1].score - peak)) / total,
                           .entropy = weighted / total + std::log(total)});
  if (wants_full_entropy) full_entropy += entropy_of(kernels, logits, peak);
}

}  // namespace sedum
