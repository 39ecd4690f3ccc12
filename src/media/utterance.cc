#include "media/utterance.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>

#include "nn/audio_config.h"

namespace sedum {
namespace {

// A click is spread over the ticks that levels are averaged across, and rings for one more.
constexpr std::size_t kLeastVoicedTicks = 9;

// A voice's level is its peak over this long, if so much of that is voiced.
constexpr std::size_t kLevelTicks = 2 * kTicksInSecond;
constexpr std::size_t kLevelVoicedTicks = kTicksInSecond / 2;
// In decibels. One voice varies by about the tolerance, and is left as it is.
constexpr float kLevelTolerance = 8;
constexpr float kMostLift = 24;
constexpr float kLeastPeak = -30;
constexpr float kMostPeak = -10;        // A slammed door is not a level to match.
constexpr float kQuietBackground = 20;  // Below the peak. Hum that is fainter does no harm.
constexpr float kGainRate = 1.0F / kTickSamples;

constexpr std::size_t kHighestHum = 1000;            // In hertz.
constexpr std::size_t kHumBlock = kSampleRate / 10;  // Whole cycles of every harmonic.
constexpr std::size_t kSteadyBlocks = 11;
constexpr float kSteadyShare = 0.5F;  // Of the power at that frequency.

void remove_tone(std::span<float> samples, std::size_t hertz) {
  std::vector<std::complex<float>> wave(kHumBlock);
  for (std::size_t index = 0; index < kHumBlock; ++index) {
    const float cycles = static_cast<float>(hertz * index % kSampleRate) / kSampleRate;
    wave[index] = std::polar(1.0F, 2 * std::numbers::pi_v<float> * cycles);
  }
  std::vector<std::complex<float>> amplitudes(samples.size() / kHumBlock);
  for (std::size_t block = 0; block < amplitudes.size(); ++block) {
    std::complex<float> sum;
    for (std::size_t index = 0; index < kHumBlock; ++index)
      sum += samples[block * kHumBlock + index] * wave[index];
    amplitudes[block] = sum * (2.0F / kHumBlock);
  }

  for (std::size_t block = 0; block * kHumBlock < samples.size(); ++block) {
    const std::size_t first =
        std::min(block - std::min(block, kSteadyBlocks / 2), amplitudes.size() - kSteadyBlocks);
    std::complex<float> mean;
    float power = 0;
    for (const std::complex<float> amplitude :
         std::span(amplitudes).subspan(first, kSteadyBlocks)) {
      mean += amplitude / float{kSteadyBlocks};
      power += std::norm(amplitude) / kSteadyBlocks;
    }
    if (std::norm(mean) <= kSteadyShare * power) continue;
    const std::span rest = samples.subspan(block * kHumBlock);
    for (std::size_t index = 0; index < std::min(kHumBlock, rest.size()); ++index)
      rest[index] -= mean.real() * wave[index].real() + mean.imag() * wave[index].imag();
  }
}

// Takes mains hum out of sound. A model transcribes through hum, but makes a third more mistakes.
//
// Each harmonic of 50 and 60 Hz is measured in blocks of a tenth of a second, and is subtracted
// wherever it keeps its amplitude and phase for a second, as no voice does. Notch filters would
// take the same frequencies out of the voice, and ring at the start.
void remove_hum(std::span<float> samples) {
  if (samples.size() < kSteadyBlocks * kHumBlock) return;
  for (std::size_t hertz = 50; hertz <= kHighestHum; hertz += 10) {
    if (hertz % 50 == 0 || hertz % 60 == 0) remove_tone(samples, hertz);
  }
}

}  // namespace

bool Utterance::may_be_speech() const {
  return voiced({0, ticks.size()}).count >= kLeastVoicedTicks;
}

Utterance::Voiced Utterance::voiced(Ticks range) const {
  Voiced found{range, 0};
  for (std::size_t tick = range.first; tick < std::min(range.end, ticks.size()); ++tick) {
    if (!ticks[tick].is_voiced) continue;
    if (found.count++ == 0) found.bounds.first = tick;
    found.bounds.end = tick + 1;
  }
  return found;
}

std::size_t Utterance::quietest(Ticks range, float lateness) const {
  const std::size_t width = std::min(kTicksInSecond / 3, range.end - range.first);
  std::size_t best = range.first;
  float least = INFINITY;
  for (std::size_t first = range.first; first + width <= range.end; ++first) {
    float total = -lateness * static_cast<float>(first * width) / kTicksInSecond;
    for (const VadFrame& tick : ticks.subspan(first, width)) total += tick.rise;
    if (total <= least) best = first;
    least = std::min(least, total);
  }
  return best + width / 2;
}

Utterance Utterance::part(Ticks range) const {
  const std::size_t first = std::min(range.first * kTickSamples, samples.size());
  const std::size_t end = std::min(range.end * kTickSamples, samples.size());
  return {start + first, samples.subspan(first, end - first),
          ticks.subspan(range.first, range.end - range.first), storage};
}

std::vector<float> Utterance::normalised() const {
  const auto peak_of = [](std::span<const VadFrame> part) {
    return std::ranges::max(part, {}, &VadFrame::level).level;
  };
  const float peak = peak_of(ticks);
  const float target = std::min(peak, kMostPeak) - kLevelTolerance;
  // Each tick takes the lift of the quietest stretch of speech that it is in, so that the gain
  // changes where the speaker does.
  std::vector<float> lifts(ticks.size());
  for (std::size_t first = 0; first + kLevelTicks <= ticks.size(); ++first) {
    if (voiced({first, first + kLevelTicks}).count < kLevelVoicedTicks) continue;
    const float lift = std::min(target - peak_of(ticks.subspan(first, kLevelTicks)), kMostLift);
    for (float& held : std::span(lifts).subspan(first, kLevelTicks)) held = std::max(held, lift);
  }

  const auto gain_at = [&](std::size_t tick) {
    return std::pow(10.0F, (lifts[tick] + std::max(kLeastPeak - peak, 0.0F)) / 20);
  };
  std::vector<float> out(samples.begin(), samples.end());
  if (std::ranges::min(ticks, {}, &VadFrame::level).level > peak - kQuietBackground)
    remove_hum(out);
  float gain = gain_at(0);
  for (std::size_t tick = 0; tick < ticks.size(); ++tick) {
    // Levels trail the sound, and the gain must be down before a loud voice begins.
    const float wanted = gain_at(std::min(tick + 2, ticks.size() - 1));
    const std::size_t end = std::min((tick + 1) * kTickSamples, out.size());
    for (std::size_t index = tick * kTickSamples; index < end; ++index) {
      gain += kGainRate * (wanted - gain);
      out[index] *= gain;
    }
  }
  return out;
}

}  // namespace sedum
