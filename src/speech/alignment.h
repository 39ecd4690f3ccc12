// Finds the voice that Whisper's text passes over.
//
// Whisper may end early or jump a sentence, and its own timestamps then often claim the sound that
// it skipped. But when it is shown a text in its timed mode, the logits of the timestamp tokens
// after each word say roughly where that word ends. The best path through those, at a plausible
// speaking rate, shows where text is missing. Cross-attention would be sharper, but no back end
// keeps its weights.
#pragma once

#include <string_view>
#include <vector>

#include "media/utterance.h"

namespace sedum::speech {

// Less voice than this is a word or three, and cannot be told from a breath or a drawl.
inline constexpr std::size_t kLeastSkippedTicks = 4 * kTicksInSecond / 5;

struct Skip {
  std::size_t tokens_before;
  Ticks ticks;  // Widened to the pauses around it.
};

class Alignment {
 public:
  explicit Alignment(Utterance utterance);

  // Takes the next token, and the logits after it of a timestamp at each tick.
  void add(std::string_view text, std::span<const float> time_logits);
  // For when the model would have begun with other words. The first words' times are the least
  // reliable, so a skip before them is otherwise easily missed.
  void distrust_start() { distrusts_start_ = true; }
  // In order.
  std::vector<Skip> skips() const;

 private:
  // Time is counted in steps of voice alone, so that pauses cost nothing.
  struct Word {
    std::size_t first_token;
    float length;  // In bytes of text, weighted by how long they take to say.
    bool ends_clause;
    std::vector<float> costs;  // Of its ending at each step.
  };

  std::vector<float> costs_of(std::span<const float> time_logits) const;
  Ticks widened(std::size_t first_step, std::size_t end_step) const;

  Utterance utterance_;
  std::vector<std::size_t> steps_;  // At the start of each tick, and at the end.
  std::vector<Word> words_;
  std::size_t tokens_ = 0;
  bool distrusts_start_ = false;
};

}  // namespace sedum::speech
