#include "chat/sampler.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <utility>

#include "base/checksum.h"

namespace sedum {
namespace {

// Below this, all but the best token have no weight in f32 anyway.
constexpr float kLeastTemperature = 1e-6F;
constexpr float kRuledOut = -std::numeric_limits<float>::infinity();
// Under a filter, how many of the likeliest tokens are looked at together.
constexpr std::size_t kShortList = 64;
// In logits at a temperature of one: a ten-thousandth of the best token's weight.
constexpr float kNegligible = 9.2F;

Token greatest(const Kernels& kernels, std::span<const float> logits) {
  Scored best{};
  find_top_k(kernels, logits, {&best, 1});
  return best.token;
}

// Between 0 and 1, and neither. SplitMix64's output function scrambles the sum.
double uniform(std::uint64_t noise, Token token) {
  std::uint64_t bits = noise + static_cast<std::uint64_t>(token) * 0x9E3779B97F4A7C15;
  bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
  bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
  return (static_cast<double>((bits ^ bits >> 31) >> 12) + 0.5) * 0x1p-52;
}

// Each weight is divided by exponential noise, so its chance to be the greatest is in proportion.
class Race {
 public:
  explicit Race(std::uint64_t noise) : noise_(noise) {}

  void enter(Token token, double weight) {
    const double score = weight / -std::log(uniform(noise_, token));
    total_ += score;
    if (score <= best_) return;
    best_ = score;
    winner_ = token;
  }

  Sampler::Guess result() const { return {winner_, static_cast<float>(best_ / total_)}; }

 private:
  std::uint64_t noise_;
  Token winner_ = 0;
  double best_ = 0;
  double total_ = 0;
};

// Noise for a whole vocabulary would take as long as a small model's step. So the unlikely tokens
// race as one, and if that wins, one of them is drawn by its weight.
Sampler::Guess race_all(const Kernels& kernels, std::span<const float> weights, double total,
                        std::uint64_t noise) {
  constexpr Token kRest = -1;
  constexpr Token kWithinRest = -2;
  const auto least = static_cast<float>(total / 1024);
  Race race(noise);
  double rest = total;
  for (std::size_t index = 0; index < weights.size(); ++index) {
    index += kernels.find_above(&weights[index], weights.size() - index, least);
    if (index == weights.size()) break;
    race.enter(static_cast<Token>(index), weights[index]);
    rest -= weights[index];
  }
  Sampler::Guess likely = race.result();
  race.enter(kRest, std::max(rest, 0.0));
  if (race.result().token != kRest) return race.result();

  double target = uniform(noise, kWithinRest) * rest;
  for (std::size_t index = 0; index < weights.size() && target >= 0; ++index) {
    if (weights[index] == 0 || weights[index] > least) continue;
    likely.token = static_cast<Token>(index);
    target -= weights[index];
  }
  return {likely.token, 0};
}

}  // namespace

Sampler::Sampler(const Kernels& kernels, const Sampling& settings, std::uint64_t seed,
                 std::span<const Token> prompt, std::vector<Scored> biases)
    : kernels_(kernels),
      settings_(settings),
      seed_(seed),
      position_(prompt.size()),
      biases_(std::move(biases)) {
  if (settings.repetition_penalty == 1) return;
  for (const Token token : prompt) {
    if (!is_image_token(token)) reply_counts_[token] = 0;
  }
}

bool Sampler::is_greedy() const { return settings_.temperature < kLeastTemperature; }

std::uint64_t Sampler::noise_at(std::size_t position, std::uint64_t attempt) const {
  const std::array<std::uint64_t, 2> key{seed_, position | attempt << 48};
  return checksum(bytes_of(std::span<const std::uint64_t>(key)));
}

void Sampler::penalise(std::span<float> logits) const {
  for (const Scored& bias : biases_) logits[bias.token] += bias.score;
  for (const auto& [token, count] : reply_counts_) {
    float& logit = logits[token];
    logit = logit > 0 ? logit / settings_.repetition_penalty : logit * settings_.repetition_penalty;
    if (count > 0) {
      logit -= settings_.presence_penalty + settings_.frequency_penalty * static_cast<float>(count);
    }
  }
}

// The weights may take the place of the logits.
Sampler::Guess Sampler::sample(std::span<const float> logits, std::span<float> weights,
                               std::uint64_t noise) {
  // The best token's weight is one.
  double total = kernels_.exponentials(logits.data(), logits[greatest(kernels_, logits)],
                                       1 / settings_.temperature, logits.size(), weights.data());
  const bool has_top_k = settings_.top_k > 0 && settings_.top_k < weights.size();
  if (!has_top_k && settings_.top_p == 1 && settings_.min_p == 0)
    return race_all(kernels_, weights, total, noise);

  // Sorting the whole vocabulary would take as long as a small model's step, so more candidates are
  // taken only until a cut-off falls among them.
  for (std::size_t count = has_top_k ? settings_.top_k : 64;; count *= 8) {
    candidates_.resize(std::min(count, weights.size()));
    find_top_k(kernels_, weights, candidates_);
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
      Race race(noise);
      for (const auto [weight, token] : std::span(candidates_).first(kept))
        race.enter(token, weight);
      return race.result();
    }
  }
}

void Sampler::count(Token token) {
  ++reply_counts_[token];
  ++position_;
}

Token Sampler::pick(std::span<float> logits) {
  penalise(logits);
  const Token token =
      is_greedy() ? greatest(kernels_, logits) : sample(logits, logits, noise_at(position_)).token;
  count(token);
  return token;
}

Sampler::Guess Sampler::guess(std::span<float> logits, std::size_t ahead) {
  penalise(logits);
  if (!is_greedy()) return sample(logits, logits, noise_at(position_ + ahead));
  const Token best = greatest(kernels_, logits);
  return {best,
          1 / kernels_.exponentials(logits.data(), logits[best], 1, logits.size(), logits.data())};
}

// Rules out those of the likeliest tokens that are not allowed, so that they take up no room under
// a cut-off. Gives the best that is allowed, if it is among them.
std::optional<Token> Sampler::screen(std::span<float> logits, const Filter& allows) {
  const std::size_t wanted =
      settings_.top_k > 0 ? std::min(settings_.top_k, kShortList) : kShortList;
  candidates_.resize(std::min({2 * wanted, kShortList, logits.size()}));
  find_top_k(kernels_, logits, candidates_);
  std::optional<Token> best;
  std::size_t found = 0;
  for (const auto [logit, token] : candidates_) {
    if (best && logit <= logits[*best] - kNegligible * settings_.temperature) break;
    if (!allows(token)) {
      logits[token] = kRuledOut;
      continue;
    }
    best = best.value_or(token);
    if (++found == wanted) break;
  }
  return best;
}

// Rules out all but the best few that are allowed. Most tokens need not be asked about, since they
// could not be among those.
bool Sampler::keep_best_allowed(std::span<float> logits, const Filter& allows) {
  const std::size_t most = is_greedy() ? 1 : kShortList;
  const auto better = [](Scored a, Scored b) { return a.score > b.score; };
  candidates_.clear();
  for (Token token = 0; std::cmp_less(token, logits.size()); ++token) {
    const float logit = std::exchange(logits[token], kRuledOut);
    const bool is_full = candidates_.size() == most;
    if (logit <= (is_full ? candidates_.back().score : kRuledOut) || !allows(token)) continue;
    if (is_full) candidates_.pop_back();
    const Scored scored{logit, token};
    candidates_.insert(std::ranges::upper_bound(candidates_, scored, better), scored);
  }
  for (const auto [logit, token] : candidates_) logits[token] = logit;
  return !candidates_.empty();
}

std::optional<Token> Sampler::pick_allowed(std::span<float> logits, const Filter& allows) {
  if (is_greedy()) {
    if (const Token best = greatest(kernels_, logits); allows(best)) return best;
    if (const std::optional<Token> best = screen(logits, allows)) return best;
    return keep_best_allowed(logits, allows) ? std::optional(candidates_[0].token) : std::nullopt;
  }
  // Drawing again until a token is allowed gives the same distribution as a mask would.
  weights_.resize(logits.size());
  std::uint64_t attempt = 0;
  const auto draw = [&] { return sample(logits, weights_, noise_at(position_, attempt++)).token; };
  if (settings_.top_k == 0 && settings_.top_p == 1 && settings_.min_p == 0) {
    if (const Token token = draw(); allows(token)) return token;
  }
  if (screen(logits, allows)) {
    if (const Token token = draw(); allows(token)) return token;
  }
  if (!keep_best_allowed(logits, allows)) return std::nullopt;
  const Token best = candidates_[0].token;
  const Token token = draw();
  return logits[token] == kRuledOut ? best : token;
}

std::optional<Token> Sampler::pick(std::span<float> logits, const Filter& allows) {
  penalise(logits);
  const std::optional<Token> token = pick_allowed(logits, allows);
  if (token) count(*token);
  return token;
}

LogProbabilities log_probabilities(const Kernels& kernels, std::span<const float> logits,
                                   std::size_t count) {
  const float peak = logits[greatest(kernels, logits)];
  std::vector<float> weights(logits.size());
  const float total = kernels.exponentials(logits.data(), peak, 1, logits.size(), weights.data());
  LogProbabilities result{-peak - std::log(total),
                          std::vector<Scored>(std::min(count, logits.size()))};
  find_top_k(kernels, logits, result.best);
  for (Scored& scored : result.best) scored.score += result.shift;
  return result;
}

}  // namespace sedum
