#include "media/voice.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sedum {
namespace {

constexpr std::size_t kSmoothedTicks = 3;
constexpr std::size_t kBackgroundTicks = 3 * kTicksInSecond;
// Of one-pole filters: two that take out rumble below about 150 Hz, and one for hiss above 3 kHz.
constexpr float kRumbleRate = 0.06F;
constexpr float kHissRate = 0.7F;
constexpr float kDither = 1e-9F;  // Keeps the filters out of subnormal numbers, which are slow.

}  // namespace

float VoiceDetector::level_of(std::span<const float> tick) {
  auto [first, second, band] = filters_;
  float power = 1e-12F;
  float dither = kDither;
  for (const float sample : tick) {
    dither = -dither;
    first += kRumbleRate * (sample + dither - first);
    second += kRumbleRate * (sample - first - second);
    band += kHissRate * (sample - first - second - band);
    power += band * band;
  }
  filters_ = {first, second, band};
  powers_.push_back(power / static_cast<float>(tick.size()));
  if (powers_.size() > kSmoothedTicks) powers_.pop_front();
  return 10 * std::log10(std::reduce(powers_.begin(), powers_.end()) /
                         static_cast<float>(powers_.size()));
}

void VoiceDetector::add(std::span<const float> samples) {
  waiting_.insert(waiting_.end(), samples.begin(), samples.end());
  std::span<const float> left = waiting_;
  for (; left.size() >= kTickSamples; left = left.subspan(kTickSamples))
    add_tick(left.first(kTickSamples));
  waiting_.erase(waiting_.begin(), waiting_.end() - std::ssize(left));
}

void VoiceDetector::add_tick(std::span<const float> tick) {
  const float level = level_of(tick);
  // A recording may start in the middle of a word, when nothing is known of its background.
  const float background = recent_levels_.empty() ? -INFINITY : std::ranges::min(recent_levels_);
  recent_levels_.push_back(level);
  if (recent_levels_.size() > kBackgroundTicks) recent_levels_.pop_front();

  held_.samples.insert(held_.samples.end(), tick.begin(), tick.end());
  held_.levels.push_back(level);
  const std::size_t size = held_.levels.size();
  if (level > std::max(background + kSpeechRise, kSilentLevel)) active_end_ = size;

  if (size >= rules_.longest) return cut_at(held_.quietest({size * 3 / 5, size}));
  if (active_end_ == 0 && size >= 2 * rules_.margin) return cut_at(size - rules_.margin);
  if (active_end_ > 0 && size - active_end_ >= rules_.pause)
    cut_at(std::min(active_end_ + rules_.margin, size));
}

void VoiceDetector::cut_at(std::size_t tick) {
  if (active_end_ > 0) {
    Utterance over = held_.part({0, tick});
    if (over.may_be_speech()) over_.push_back(std::move(over));
  }
  held_ = held_.part({tick, held_.levels.size()});
  active_end_ -= std::min(active_end_, tick);
}

void VoiceDetector::end() {
  // Too few samples to be judged by themselves.
  if (!waiting_.empty() && !held_.levels.empty()) {
    held_.samples.insert(held_.samples.end(), waiting_.begin(), waiting_.end());
    held_.levels.push_back(held_.levels.back());
  }
  cut_at(std::min(active_end_ + rules_.margin, held_.levels.size()));
}

std::optional<Utterance> VoiceDetector::take() {
  if (over_.empty()) return std::nullopt;
  Utterance next = std::move(over_.front());
  over_.pop_front();
  return next;
}

}  // namespace sedum
