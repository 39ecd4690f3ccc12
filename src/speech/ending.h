// Tells whether a speaker who has paused briefly has plainly finished.
//
// The evidence is the model's own punctuation, which hears intonation as well as grammar. It tends
// to close whatever it is given, so it must be fairly sure, and the last word must be able to end
// a sentence. A separate model of turns would be one more download, and would delay the answer too.
#pragma once

#include "speech/recogniser.h"

namespace sedum::speech {

// By its last mark. An initial or a title, such as "J." or "Dr.", does not.
bool ends_sentence(std::string_view text);

// The utterance ends in that pause.
Result<bool> is_complete(const Utterance& utterance, Recogniser& recogniser);

// Whether a short sound, just after an utterance that was ended early, has words when it is taken
// together with that one. Given a breath alone, a model makes up a word for it.
Result<bool> adds_words(const Utterance& ended, const Utterance& next, Recogniser& recogniser);

}  // namespace sedum::speech
