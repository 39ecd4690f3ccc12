// A stretch of sound that may hold speech, with its loudness along the way.
#pragma once

#include <cstdint>
#include <vector>

namespace sedum {

// Loudness is judged in ticks of 20 ms.
inline constexpr std::size_t kTickSamples = 320;
inline constexpr std::size_t kTicksInSecond = 50;
// In decibels: below this there is nothing to hear, and speech stands this far above its
// background.
inline constexpr float kSilentLevel = -75;
inline constexpr float kSpeechRise = 6;

struct Ticks {
  std::size_t first;
  std::size_t end;
};

struct Utterance {
  std::uint64_t start = 0;  // In samples, on the recording's own clock.
  std::vector<float> samples;
  std::vector<float> levels;  // For each tick. The last may be short.

  // Speech rises and falls. A hum, a tone, a fan that starts and a click do not pass.
  bool may_be_speech() const;
  // The ticks in the range that stand out from the whole's background: their bounds, or the range
  // itself if there are none, and their number.
  struct Voiced {
    Ticks bounds;
    std::size_t count;
  };
  Voiced voiced(Ticks range) const;
  // The middle of the range's quietest third of a second.
  std::size_t quietest(Ticks range) const;
  Utterance part(Ticks range) const;
};

}  // namespace sedum
