#include "chat/evidence.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/dot.h"

namespace sedum {
namespace {

constexpr std::size_t kLikeliest = 16;

double entropy_of(const Kernels& kernels, std::span<const float> logits) {
  const float peak = std::ranges::max(logits);
  std::vector<float> weights(logits.size());
  const double total = kernels.exponentials(logits.data(), peak, 1, logits.size(), weights.data());
  double weighted = 0;
  for (std::size_t token = 0; token < logits.size(); ++token) {
    weighted += weights[token] * (peak - logits[token]);
  }
  return weighted / total + std::log(total);
}

Uncertainty uncertainty_of(const Kernels& kernels, std::span<const float> logits,
                           const Sampler::Filter& allows) {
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
  return {.surprise = peak - allowed->score + std::log(total),
          .margin = (1 - std::exp(storage[1].score - peak)) / total,
          .entropy = weighted / total + std::log(total)};
}

}  // namespace

void normalise_states(std::span<float> states) {
  const std::size_t width = states.size() / kProbedLayers;
  for (; !states.empty(); states = states.subspan(width)) {
    const float mean_square = dot(states.data(), states.data(), width) / static_cast<float>(width);
    const float factor = 1 / std::sqrt(mean_square + 1e-12F);
    for (float& value : states.first(width)) value *= factor;
  }
}

EvidenceRecorder::EvidenceRecorder(Evidence& evidence, const ModelSpec& spec,
                                   const Kernels& kernels)
    : evidence_(evidence),
      kernels_(kernels),
      layers_(probed_layers(spec)),
      width_(spec.hidden_size()) {}

HiddenStates EvidenceRecorder::watch(std::size_t rows) {
  watched_.resize(kProbedLayers * rows * width_);
  return {layers_, watched_.data(), rows};
}

void EvidenceRecorder::copy_last_layer(const HiddenStates& wanted) const {
  if (wanted.layers.empty()) return;
  std::ranges::copy(std::span(watched_).last(wanted.rows * width_), wanted.values);
}

std::vector<float> EvidenceRecorder::states_at(std::size_t row) const {
  std::vector<float> states(kProbedLayers * width_);
  for (std::size_t layer = 0; layer < kProbedLayers; ++layer) {
    std::copy_n(&watched_[layer * (watched_.size() / kProbedLayers) + row * width_], width_,
                &states[layer * width_]);
  }
  normalise_states(states);
  return states;
}

void EvidenceRecorder::add_prompt() { evidence_.prompt = states_at(0); }

void EvidenceRecorder::add_token(std::size_t row, std::span<const float> logits,
                                 const Sampler::Filter& allows) {
  evidence_.uncertainties.push_back(uncertainty_of(kernels_, logits, allows));
  if (evidence_.wants_full_entropy) evidence_.full_entropy += entropy_of(kernels_, logits);
  const std::vector<float>& states = evidence_.last = states_at(row);
  std::vector<float>& sums = evidence_.answer;
  sums.resize(states.size());
  kernels_.add(sums.data(), states.data(), sums.size(), sums.data());
  if (evidence_.uncertainties.size() <= evidence_.opening_tokens) evidence_.opening = sums;
}

void EvidenceRecorder::forget_answer() {
  evidence_.uncertainties.clear();
  evidence_.opening.clear();
  evidence_.answer.clear();
  evidence_.last.clear();
  evidence_.full_entropy = 0;
}

}  // namespace sedum
