// The final text of an utterance, checked against its voice.
//
// Models skip sentences, stop early, loop, and keep to one language. Each of these leaves voice
// that no phrase covers, and that voice is transcribed again by itself, where no other speech
// competes with it. Whatever still gives no text is passed on as such, and never silently dropped.
#pragma once

#include <optional>

#include "speech/recogniser.h"

namespace sedum::speech {

struct Passage {
  Utterance sound;
  std::optional<Phrase> phrase;  // On the recording's clock. None if the sound is untranscribed.
  std::string language;
};

// In order of time.
Result<std::vector<Passage>> transcribe_fully(Recogniser& recogniser, const Utterance& utterance);

}  // namespace sedum::speech
