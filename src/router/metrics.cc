#include "router/metrics.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "router/regression.h"

namespace sedum::router {
namespace {

void sort_by_falling_score(std::vector<Outcome>& outcomes) {
  std::ranges::stable_sort(outcomes, std::greater(), &Outcome::score);
}

}  // namespace

std::optional<double> auroc(std::span<const Outcome> outcomes) {
  double pairs = 0;
  double wins = 0;
  for (const Outcome& wrong : outcomes) {
    for (const Outcome& right : outcomes) {
      if (!wrong.is_wrong || right.is_wrong) continue;
      ++pairs;
      wins += wrong.score == right.score ? 0.5 : wrong.score > right.score ? 1 : 0;
    }
  }
  return pairs == 0 ? std::nullopt : std::optional(wins / pairs);
}

double calibration_error(std::vector<Outcome> outcomes) {
  constexpr std::size_t kBins = 10;
  sort_by_falling_score(outcomes);
  std::vector<double> gaps(kBins);
  for (std::size_t index = 0; index < outcomes.size(); ++index) {
    const Outcome& outcome = outcomes[index];
    gaps[index * kBins / outcomes.size()] +=
        probability_of(outcome.score) - (outcome.is_wrong ? 1 : 0);
  }
  double total = 0;
  for (const double gap : gaps) total += std::abs(gap);
  return total / static_cast<double>(outcomes.size());
}

std::vector<double> accuracy_by_count(std::vector<Outcome> outcomes) {
  sort_by_falling_score(outcomes);
  const auto size = static_cast<double>(outcomes.size());
  auto right = static_cast<double>(std::ranges::count(outcomes, false, &Outcome::is_wrong));
  std::vector<double> accuracies{right / size};
  for (const Outcome& outcome : outcomes) {
    right += (outcome.cloud_is_right ? 1 : 0) - (outcome.is_wrong ? 0 : 1);
    accuracies.push_back(right / size);
  }
  return accuracies;
}

float threshold_for(std::vector<Outcome> outcomes, std::size_t count) {
  constexpr float kBeyondAny = 1e6;
  if (count == 0) return kBeyondAny;
  if (count == outcomes.size()) return -kBeyondAny;
  sort_by_falling_score(outcomes);
  return (outcomes[count - 1].score + outcomes[count].score) / 2;
}

}  // namespace sedum::router
