// The text so far of an utterance that is still going on.
//
// These encoders see both ways, so nothing that they computed can be kept when more sound comes.
// Whisper's costs the same for any length, and hears it all again. A CTC model hears only the last
// few seconds, and its earlier words stand, so that the delay does not grow with the utterance.
#pragma once

#include "media/utterance.h"
#include "speech/recogniser.h"

namespace sedum::speech {

class Partial {
 public:
  // Whether enough has been said since the last update.
  bool is_due(const Utterance& utterance) const;
  Result<std::string> update(const Utterance& utterance, Recogniser& recogniser);

 private:
  std::uint64_t start_ = 0;  // Of the utterance. Like all times here, on the recording's clock.
  std::uint64_t heard_until_ = 0;
  std::vector<Word> words_;
};

}  // namespace sedum::speech
