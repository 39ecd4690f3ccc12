#include "media/voice.h"

#include <algorithm>

namespace sedum {
namespace {

constexpr std::size_t kBackgroundTicks = 3 * kTicksInSecond;
// The preference for a later cut, in decibels a second. Speech is some 20 dB above a pause, so this
// only chooses among pauses. Later cuts make longer utterances, and so fewer runs of the model.
constexpr float kLateness = 1;

struct UtteranceStorage {
  std::vector<float> samples;
  std::vector<VadFrame> ticks;
};

}  // namespace

void VoiceDetector::add(std::span<const float> samples) {
  waiting_.insert(waiting_.end(), samples.begin(), samples.end());
  std::span<const float> left = waiting_;
  for (; left.size() >= kTickSamples && !is_at_short_pause_; left = left.subspan(kTickSamples))
    add_tick(left.first(kTickSamples));
  waiting_.erase(waiting_.begin(), waiting_.end() - std::ssize(left));
}

void VoiceDetector::resume(bool is_over) {
  is_at_short_pause_ = false;
  if (is_over) cut_at(powers_.size());
  add({});
}

bool VoiceDetector::nears_short_pause() const {
  const std::size_t silence = powers_.size() - active_end_;
  return !rules_.short_pauses.empty() && silence > 0 && silence < rules_.short_pauses[0];
}

void VoiceDetector::add_tick(std::span<const float> tick) {
  const TickPower power = meter_.measure(tick);
  // A recording may start in the middle of a word, when nothing is known of its background.
  const bool is_active = stands_out(power, recent_.empty() ? BandPowers() : background_of(recent_));
  if (recent_.size() == kBackgroundTicks) recent_.erase(recent_.begin());
  recent_.push_back(power);

  samples_.reserve(rules_.longest * kTickSamples);
  samples_.insert(samples_.end(), tick.begin(), tick.end());
  powers_.push_back(power);
  const std::size_t size = powers_.size();
  if (is_active) active_end_ = size;

  if (size >= rules_.longest) return cut_at(current().quietest({size * 3 / 5, size}, kLateness));
  if (active_end_ == 0 && size >= 2 * rules_.margin) return cut_at(size - rules_.margin);
  if (active_end_ == 0) return;
  if (size - active_end_ >= rules_.pause)
    return cut_at(std::min(active_end_ + rules_.margin, size));
  is_at_short_pause_ = std::ranges::count(rules_.short_pauses, size - active_end_) > 0;
}

Utterance VoiceDetector::current() const {
  const auto ticks = std::make_shared<std::vector<VadFrame>>(find_voice(powers_));
  return {start_, samples_, *ticks, ticks};
}

void VoiceDetector::cut_at(std::size_t tick) {
  const auto end = samples_.begin() + std::min(tick * kTickSamples, samples_.size());
  if (active_end_ > 0) {
    const auto kept = std::make_shared<UtteranceStorage>(
        UtteranceStorage{{samples_.begin(), end}, find_voice(powers_)});
    Utterance over{start_, kept->samples, std::span(kept->ticks).first(tick), kept};
    if (over.may_be_speech()) finished_.push_back(std::move(over));
  }
  start_ += end - samples_.begin();
  samples_.erase(samples_.begin(), end);
  powers_.erase(powers_.begin(), powers_.begin() + tick);
  active_end_ -= std::min(active_end_, tick);
}

void VoiceDetector::end() {
  // Too few samples to be judged by themselves.
  if (!waiting_.empty() && !powers_.empty()) {
    samples_.insert(samples_.end(), waiting_.begin(), waiting_.end());
    powers_.push_back(powers_.back());
  }
  cut_at(std::min(active_end_ + rules_.margin, powers_.size()));
}

std::optional<Utterance> VoiceDetector::take() {
  if (finished_.empty()) return std::nullopt;
  Utterance next = std::move(finished_.front());
  finished_.pop_front();
  return next;
}

}  // namespace sedum
