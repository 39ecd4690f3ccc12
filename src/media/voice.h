// Cuts a stream of sound into utterances at its pauses, and drops the silence between them, so that
// a speech model runs only where there may be speech. Windows of a fixed length would cut words in
// two.
//
// A 20 ms tick is active if it stands out from the noise floor of the last three seconds (see
// voice_activity.h). That errs towards letting sound through, so each utterance is judged again as
// a whole when it is over.
#pragma once

#include <deque>
#include <optional>
#include <span>

#include "media/utterance.h"

namespace sedum {

class VoiceDetector {
 public:
  // All in ticks.
  struct Rules {
    std::size_t pause;    // A silence this long ends an utterance.
    std::size_t margin;   // The sound that is kept before and after an utterance.
    std::size_t longest;  // A longer utterance is cut where it is quietest.
    // After a silence of each of these lengths, it waits to be told whether the utterance is over.
    std::vector<std::size_t> short_pauses;
  };
  explicit VoiceDetector(Rules rules) : rules_(std::move(rules)) {}

  void add(std::span<const float> samples);
  void end();
  // It takes in no more sound until it is resumed, so what is decided does not depend on how the
  // sound arrived.
  bool is_at_short_pause() const { return is_at_short_pause_; }
  void resume(bool is_over);
  // Whether the silence so far is shorter than any short pause.
  bool nears_short_pause() const;

  // Removes and returns the oldest finished utterance that may be speech.
  std::optional<Utterance> take();
  bool is_in_utterance() const { return active_end_ > 0; }
  // The unfinished utterance. Its samples are valid only until the next add().
  Utterance current() const;

 private:
  void add_tick(std::span<const float> tick);
  void cut_at(std::size_t tick);

  Rules rules_;
  BandMeter meter_;
  std::vector<TickPower> recent_;
  std::vector<float> waiting_;  // Less than a tick, except at a short pause.
  // The buffered sound. Between utterances it is only a margin or two long.
  std::uint64_t start_ = 0;
  std::vector<float> samples_;
  std::vector<TickPower> powers_;
  std::size_t active_end_ = 0;  // One past the last active tick in the buffer, or zero.
  bool is_at_short_pause_ = false;
  std::deque<Utterance> finished_;
};

}  // namespace sedum
