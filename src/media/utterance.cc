#include "media/utterance.h"

#include <algorithm>
#include <numeric>
#include <span>

namespace sedum {
namespace {

constexpr std::size_t kLeastVoicedTicks = 6;
constexpr float kSpeechRange = 35;  // From a voice's peak down to its breath.

}  // namespace

bool Utterance::may_be_speech() const {
  float peak = kSilentLevel;
  const bool falls = std::ranges::any_of(levels, [&](float level) {
    peak = std::max(peak, level);
    return peak > kSilentLevel && level < peak - kSpeechRise;
  });
  return falls && voiced({0, levels.size()}).count >= kLeastVoicedTicks;
}

Utterance::Voiced Utterance::voiced(Ticks range) const {
  const auto [least, peak] = std::ranges::minmax(levels);
  const float threshold = std::max({least + kSpeechRise, peak - kSpeechRange, kSilentLevel});
  Voiced found{range, 0};
  for (std::size_t tick = range.first; tick < std::min(range.end, levels.size()); ++tick) {
    if (levels[tick] < threshold) continue;
    if (found.count++ == 0) found.bounds.first = tick;
    found.bounds.end = tick + 1;
  }
  return found;
}

std::size_t Utterance::quietest(Ticks range) const {
  const std::size_t width = std::min(kTicksInSecond / 3, range.end - range.first);
  const auto total_from = [&](std::size_t first) {
    const auto part = std::span(levels).subspan(first, width);
    return std::reduce(part.begin(), part.end());
  };
  std::size_t best = range.first;
  for (std::size_t first = best; first + width <= range.end; ++first) {
    if (total_from(first) <= total_from(best)) best = first;
  }
  return best + width / 2;
}

Utterance Utterance::part(Ticks range) const {
  const auto sample_at = [&](std::size_t tick) {
    return samples.data() + std::min(tick * kTickSamples, samples.size());
  };
  return {start + range.first * kTickSamples,
          {sample_at(range.first), sample_at(range.end)},
          {levels.data() + range.first, levels.data() + range.end}};
}

}  // namespace sedum
