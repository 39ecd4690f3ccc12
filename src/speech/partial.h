// The text so far of an utterance that is still going on.
//
// These encoders see both ways, so nothing that they computed can be kept when more sound comes.
// A CTC model hears only the last few seconds again, and its earlier words stand. Whisper hears it
// all, unless that is too slow on this device. It then hurries, which costs some accuracy.
#pragma once

#include <chrono>

#include "media/utterance.h"
#include "speech/recogniser.h"

namespace sedum::speech {

class Partial {
 public:
  // A hearing that outlasts the patience makes the next ones hurry.
  explicit Partial(std::chrono::milliseconds patience = std::chrono::milliseconds(250))
      : patience_(patience) {}

  // Whether enough has been said since the last update.
  bool is_due(const Utterance& utterance) const;
  Result<std::string> update(const Utterance& utterance, Recogniser& recogniser);

 private:
  Result<std::string> by_words(const Utterance& utterance, Recogniser& recogniser);
  // Without the words' times, the sound can only be cut where it is quiet.
  Result<std::string> by_stretches(const Utterance& utterance, Recogniser& recogniser);
  Result<std::string> text_of(const Utterance& stretch, Recogniser& recogniser);

  std::chrono::milliseconds patience_;
  bool hurries_ = false;
  std::uint64_t start_ = 0;  // Of the utterance. Like all times here, on the recording's clock.
  std::uint64_t heard_until_ = 0;
  std::vector<Word> words_;
  std::size_t settled_ticks_ = 0;
  std::string settled_text_;
};

}  // namespace sedum::speech
