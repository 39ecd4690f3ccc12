// Cuts a stream of sound into utterances, at pauses, and forgets what lies between them.
//
// A tick is active if the speech band stands above the least that it has been lately. That takes a
// few operations a sample, so it can run all day, and it errs towards letting sound through: music
// and clatter pass, and are left to the model.
#pragma once

#include <array>
#include <deque>
#include <optional>
#include <span>

#include "media/utterance.h"

namespace sedum {

class VoiceDetector {
 public:
  // All in ticks.
  struct Rules {
    std::size_t pause;    // Ends an utterance.
    std::size_t margin;   // Is kept before and after one.
    std::size_t longest;  // Past this, it is cut where it is quietest.
  };
  explicit VoiceDetector(Rules rules) : rules_(rules) {}

  void add(std::span<const float> samples);
  void end();

  // The next that is over, and may be speech.
  std::optional<Utterance> take();
  // The one that is going on, if any.
  const Utterance* current() const { return active_end_ > 0 ? &held_ : nullptr; }

 private:
  float level_of(std::span<const float> tick);
  void add_tick(std::span<const float> tick);
  void cut_at(std::size_t tick);

  Rules rules_;
  std::vector<float> waiting_;  // Less than a tick.
  Utterance held_;              // Between utterances, only a margin or two.
  std::size_t active_end_ = 0;  // The tick of it after the last that was active.
  std::deque<Utterance> over_;

  std::array<float, 3> filters_{};
  std::deque<float> powers_;
  std::deque<float> recent_levels_;
};

}  // namespace sedum
