// The text so far of an utterance that is still going on.
//
// A streaming encoder takes just the new sound. The others are bidirectional, so nothing that they
// computed can be kept when more comes. Parakeet encodes only the last few seconds again, from a
// quiet point, and its earlier words stand. Whisper encodes all of it. On a device where that is
// too slow, both take shorter stretches, and Whisper less padding, which costs some accuracy.
//
// A window that slides was rejected. A token's time moves by up to half a second as more sound
// comes, so words are doubled or lost at the seam, and a transducer that starts within a word often
// gives nothing.
#pragma once

#include <chrono>

#include "media/utterance.h"
#include "speech/recogniser.h"

namespace sedum::speech {

class Partial {
 public:
  // After a pass that takes longer than `time_limit`, the next ones are kFastPartial.
  explicit Partial(std::chrono::milliseconds time_limit = std::chrono::milliseconds(250))
      : time_limit_(time_limit) {}

  // Whether enough has been said since the last update.
  bool is_due(const Utterance& utterance, const Recogniser& recogniser) const;
  Result<std::string> update(const Utterance& utterance, Recogniser& recogniser);

 private:
  Result<std::string> by_words(const Utterance& utterance, Recogniser& recogniser);
  // Without the words' times, the sound can only be cut where it is quiet.
  Result<std::string> by_stretches(const Utterance& utterance, Recogniser& recogniser);
  Result<std::string> text_of(const Utterance& stretch, Recogniser& recogniser);
  Result<Recognition> timed_pass(const Utterance& stretch, Recogniser& recogniser);

  std::chrono::milliseconds time_limit_;
  bool is_fast_ = false;
  std::uint64_t start_ = 0;  // Of the utterance. Like all times here, on the recording's clock.
  std::uint64_t transcribed_until_ = 0;
  std::vector<Word> words_;
  std::size_t settled_ticks_ = 0;
  std::string settled_text_;
};

}  // namespace sedum::speech
