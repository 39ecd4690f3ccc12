#include "media/voice_activity.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "nn/audio_config.h"

namespace sedum {
namespace {

// The bands are evenly spaced in mels from 200 Hz to 4.5 kHz, and overlap.
constexpr double kLowestBand = 200;
constexpr double kMelCorner = 700;
constexpr double kBandRatio = 1.124;
constexpr double kBandOverlap = 1.5;
constexpr float kDither = 1e-9F;  // Keeps the filters out of subnormal numbers, which are slow.

// About the rounding noise of 16-bit samples in one band. Nothing below it is a sound.
constexpr float kLeastBandPower = 1e-11F;
constexpr float kLeastVoicePower = 1e-9F;
// In steady noise, the three highest bands are about 4.5 dB above their least.
constexpr std::size_t kRisingBands = 3;
constexpr float kVoiceRise = 8;
// What a band holds for this long is background. Speech pauses in every band more often than that.
constexpr std::size_t kSteadyTicks = 3 * kTicksInSecond / 2;
// Breaths and echoes are further than this, 25 dB, below the speech around them.
constexpr float kVoiceRange = 0.003F;

float decibels(float power) { return 10 * std::log10(power); }

float rise_above(const BandPowers& bands, const BandPowers& background) {
  BandPowers ratios;
  for (std::size_t band = 0; band < kVoiceBands; ++band)
    ratios[band] = bands[band] / background[band];
  std::ranges::partial_sort(ratios, ratios.begin() + kRisingBands, std::greater());
  float rise = 0;
  for (const float ratio : std::span(ratios).first(kRisingBands)) rise += decibels(ratio);
  return rise / kRisingBands;
}

float power_above(const BandPowers& bands, const BandPowers& background) {
  float power = 0;
  for (std::size_t band = 0; band < kVoiceBands; ++band) power += bands[band] - background[band];
  return power;
}

}  // namespace

BandMeter::BandMeter() {
  double shifted = kLowestBand + kMelCorner;
  for (std::size_t band = 0; band < kVoiceBands; ++band, shifted *= kBandRatio) {
    const double angle = 2 * std::numbers::pi * (shifted - kMelCorner) / kSampleRate;
    const double width = kBandOverlap * (kBandRatio - 1) * shifted;
    const double damping = std::tan(std::numbers::pi * width / kSampleRate);
    gain_[band] = static_cast<float>(damping / (1 + damping));
    feedback_[0][band] = static_cast<float>(2 * std::cos(angle) / (1 + damping));
    feedback_[1][band] = static_cast<float>((damping - 1) / (1 + damping));
  }
}

TickPower BandMeter::measure(std::span<const float> tick) {
  TickPower sums;
  std::array<BandPowers, 4> delays = delays_;
  for (std::size_t index = 0; index < tick.size(); ++index) {
    const float sample = tick[index] + (index % 4 < 2 ? kDither : -kDither);
    sums.total += sample * sample;
    for (std::size_t band = 0; band < kVoiceBands; ++band) {
      float value = sample;
      for (const std::size_t stage : {0, 2}) {
        const float scaled = gain_[band] * value;
        value = scaled + delays[stage][band];
        delays[stage][band] = delays[stage + 1][band] + feedback_[0][band] * value;
        delays[stage + 1][band] = feedback_[1][band] * value - scaled;
      }
      sums.bands[band] += value * value;
    }
  }
  delays_ = delays;
  recent_[count_++ % kAveragedTicks] = sums;

  const auto samples = static_cast<float>(std::min(count_, kAveragedTicks) * kTickSamples);
  TickPower mean{.total = kLeastBandPower};
  mean.bands.fill(kLeastBandPower);
  for (const TickPower& one : recent_) {
    mean.total += one.total / samples;
    for (std::size_t band = 0; band < kVoiceBands; ++band)
      mean.bands[band] += one.bands[band] / samples;
  }
  return mean;
}

BandPowers background_of(std::span<const TickPower> powers) {
  BandPowers least = powers.front().bands;
  for (const TickPower& power : powers) {
    for (std::size_t band = 0; band < kVoiceBands; ++band)
      least[band] = std::min(least[band], power.bands[band]);
  }
  return least;
}

bool stands_out(const TickPower& power, const BandPowers& background) {
  return power_above(power.bands, background) > kLeastVoicePower &&
         rise_above(power.bands, background) > kVoiceRise;
}

// Over all the windows that contain a tick, its background is the highest of their minima, and the
// level of the speech around it is the lowest of their peaks. These are a morphological opening and
// closing, which keep steps sharp.
std::vector<VadFrame> find_voice(std::span<const TickPower> powers) {
  if (powers.empty()) return {};
  const std::size_t width = std::min(kSteadyTicks, powers.size());
  std::vector<BandPowers> backgrounds(powers.size());
  for (std::size_t first = 0; first + width <= powers.size(); ++first) {
    const BandPowers least = background_of(powers.subspan(first, width));
    for (BandPowers& held : std::span(backgrounds).subspan(first, width)) {
      for (std::size_t band = 0; band < kVoiceBands; ++band)
        held[band] = std::max(held[band], least[band]);
    }
  }

  std::vector<float> foregrounds(powers.size());
  for (std::size_t tick = 0; tick < powers.size(); ++tick)
    foregrounds[tick] = power_above(powers[tick].bands, backgrounds[tick]);
  std::vector<float> peaks(powers.size(), INFINITY);
  for (std::size_t first = 0; first + width <= powers.size(); ++first) {
    const float peak = std::ranges::max(std::span(foregrounds).subspan(first, width));
    for (float& held : std::span(peaks).subspan(first, width)) held = std::min(held, peak);
  }

  std::vector<VadFrame> ticks(powers.size());
  for (std::size_t tick = 0; tick < powers.size(); ++tick) {
    const float rise = rise_above(powers[tick].bands, backgrounds[tick]);
    const float least = std::max(kVoiceRange * peaks[tick], kLeastVoicePower);
    ticks[tick] = {.level = decibels(powers[tick].total),
                   .rise = rise,
                   .is_voiced = rise > kVoiceRise && foregrounds[tick] > least};
  }
  return ticks;
}

}  // namespace sedum
