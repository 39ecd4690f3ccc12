// A stretch of sound that may hold speech, and where in it the voice is.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "media/voice_activity.h"

namespace sedum {

struct Ticks {
  std::size_t first;
  std::size_t end;
};

// A view: copies and parts share the sound.
struct Utterance {
  std::uint64_t start = 0;  // In samples, on the recording's own clock.
  std::span<const float> samples;
  std::span<const VadFrame> ticks;  // The last may be short.
  std::shared_ptr<const void> storage;

  // Whether enough ticks are voiced. A hum, a tone, a fan that starts and a click do not pass.
  bool may_be_speech() const;
  // The voiced ticks in the range: their bounds, or the range itself if there are none, and their
  // number.
  struct Voiced {
    Ticks bounds;
    std::size_t count;
  };
  Voiced voiced(Ticks range) const;
  // The middle of the third of a second that stands out least from its background. The range must
  // not be empty. A later one is preferred by `lateness` decibels a second.
  std::size_t quietest(Ticks range, float lateness = 0) const;
  Utterance part(Ticks range) const;
  // The samples, without loud hum, and with quiet voices brought up towards the loudest. Beside a
  // voice that is 20 dB louder, a model takes them for background.
  std::vector<float> normalised() const;
};

}  // namespace sedum
