#include "tasks/sampler.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/checksum.h"

namespace sedum {
namespace {

// Below this, all but the best token have no weight in f32 anyway.
constexpr float kLeastTemperature = 1e-6F;

Token greatest(const Kernels& kernels, std::span<const float> logits) {
  Scored best{};
  find_greatest(kernels, logits, {&best, 1});
  return best.token;
}

// The index at which the running sum of weights passes `target`.
template <typename WeightOf>
std::size_t index_at(std::size_t count, double target, const WeightOf& weight_of) {
  std::size_t last_possible = 0;
  for (std::size_t index = 0; index < count && target >= 0; ++index) {
    const float weight = weight_of(index);
    if (weight > 0) last_possible = index;
    target -= weight;
  }
  return last_possible;
}

}  // namespace

Sampler::Sampler(const Kernels& kernels, const Sampling& settings, std::uint64_t seed,
                 std::span<const Token> prompt)
    : kernels_(kernels), settings_(settings), seed_(seed), position_(prompt.size()) {
  if (settings.repetition_penalty == 1) return;
  for (const Token token : prompt) reply_counts_[token] = 0;
}

double Sampler::uniform() const {
  const std::array<std::uint64_t, 2> key{seed_, position_};
  return static_cast<double>(checksum(bytes_of(std::span<const std::uint64_t>(key))) >> 11) *
         0x1p-53;
}

void Sampler::penalise(std::span<float> logits) const {
  for (const auto& [token, count] : reply_counts_) {
    float& logit = logits[token];
    logit = logit > 0 ? logit / settings_.repetition_penalty : logit * settings_.repetition_penalty;
    if (count > 0) {
      logit -= settings_.presence_penalty + settings_.frequency_penalty * static_cast<float>(count);
    }
  }
}

Token Sampler::sample(std::span<float> logits) {
  // The best token's weight is one.
  const std::span<float> weights = logits;
  double total = kernels_.exponentials(logits.data(), logits[greatest(kernels_, logits)],
                                       1 / settings_.temperature, logits.size(), weights.data());
  const bool has_top_k = settings_.top_k > 0 && settings_.top_k < weights.size();
  if (!has_top_k && settings_.top_p == 1 && settings_.min_p == 0) {
    const auto weight_of = [&](std::size_t index) { return weights[index]; };
    return static_cast<Token>(index_at(weights.size(), uniform() * total, weight_of));
  }

  // Sorting the whole vocabulary would take as long as a small model's step, so more candidates are
  // taken only until a cut-off falls among them.
  for (std::size_t count = has_top_k ? settings_.top_k : 64;; count *= 8) {
    candidates_.resize(std::min(count, weights.size()));
    find_greatest(kernels_, weights, candidates_);
    if (has_top_k) {
      total = 0;
      for (const Scored& candidate : candidates_) total += candidate.score;
    }
    std::size_t kept = 1;
    double mass = candidates_[0].score;
    while (kept < candidates_.size() && mass < settings_.top_p * total &&
           candidates_[kept].score >= settings_.min_p) {
      mass += candidates_[kept++].score;
    }
    if (has_top_k || kept < candidates_.size() || kept == weights.size()) {
      const auto weight_of = [&](std::size_t index) { return candidates_[index].score; };
      return candidates_[index_at(kept, uniform() * mass, weight_of)].token;
    }
  }
}

Token Sampler::pick(std::span<float> logits) {
  penalise(logits);
  const Token token =
      settings_.temperature < kLeastTemperature ? greatest(kernels_, logits) : sample(logits);
  ++reply_counts_[token];
  ++position_;
  return token;
}

LogProbabilities log_probabilities(const Kernels& kernels, std::span<const float> logits,
                                   std::size_t count) {
  const float peak = logits[greatest(kernels, logits)];
  std::vector<float> weights(logits.size());
  const float total = kernels.exponentials(logits.data(), peak, 1, logits.size(), weights.data());
  LogProbabilities result{-peak - std::log(total),
                          std::vector<Scored>(std::min(count, logits.size()))};
  find_greatest(kernels, logits, result.best);
  for (Scored& scored : result.best) scored.score += result.shift;
  return result;
}

}  // namespace sedum
