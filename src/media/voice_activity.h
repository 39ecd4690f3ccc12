// Voice activity detection (VAD): decides which 20 ms frames of sound, called ticks, hold a voice.
//
// A filter bank measures the power in sixteen bands, and each band is compared with its own noise
// floor, called its background. One energy threshold would be cheaper, but a hum that is louder
// than the voice holds the total steady. Hum fills only some bands, and speech still rises and
// falls in the others. Everything is relative, so the recording's level does not matter either.
// Music and clatter pass too, and are left to the speech model.
#pragma once

#include <array>
#include <span>
#include <vector>

namespace sedum {

// A tick is 20 ms at 16 kHz.
inline constexpr std::size_t kTickSamples = 320;
inline constexpr std::size_t kTicksInSecond = 50;

inline constexpr std::size_t kVoiceBands = 16;
using BandPowers = std::array<float, kVoiceBands>;

// Mean powers over the last tenth of a second.
struct TickPower {
  BandPowers bands{};
  float total = 0;
};

class BandMeter {
 public:
  BandMeter();
  TickPower measure(std::span<const float> tick);

 private:
  // A whole number of cycles of mains at both 50 and 60 Hz, so that their hum measures as steady.
  static constexpr std::size_t kAveragedTicks = 5;

  // Each band is two biquad band-pass filters in series, with the same coefficients.
  BandPowers gain_{};
  std::array<BandPowers, 2> feedback_{};
  std::array<BandPowers, 4> delays_{};
  std::array<TickPower, kAveragedTicks> recent_{};
  std::size_t count_ = 0;
};

// The noise floor: each band's minimum over these ticks.
BandPowers background_of(std::span<const TickPower> powers);
bool stands_out(const TickPower& power, const BandPowers& background);

struct VadFrame {
  float level;  // Of all the sound, in decibels from full scale.
  float rise;   // Of the bands that stand highest above their background, in decibels.
  bool is_voiced;
};

// Uses later ticks as well as earlier ones, so it is right from the first tick, and where the
// background changes.
std::vector<VadFrame> find_voice(std::span<const TickPower> powers);

}  // namespace sedum
