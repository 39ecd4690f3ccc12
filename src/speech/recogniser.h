// From one utterance to its text. There are two ways, and the model's AudioConfig decides between
// them.
#pragma once

#include "media/utterance.h"
#include "speech/speech_request.h"
#include "speech/speech_session.h"

namespace sedum::speech {

// Times are in samples.
struct Word {
  std::uint64_t start;
  std::uint64_t end;
  std::string text;
};

struct Phrase {
  std::uint64_t start;
  std::uint64_t end;
  std::string text;         // With the space before it, if it has one.
  float confidence;         // The geometric mean of its tokens' probabilities.
  std::vector<Word> words;  // If the model times them.
};

struct Heard {
  std::vector<Phrase> phrases;  // In a final hearing or a gap, they leave out what was skipped.
  bool is_stuck = false;        // It began to repeat itself, and may have missed the rest.
  bool may_mix_languages = false;
};

// A hurried hearing is a partial one that may trade accuracy for time. A gap is what a final
// hearing passed over.
enum class Pass { kPartial, kHurried, kFinal, kGap };

class Recogniser {
 public:
  virtual ~Recogniser() = default;

  // Takes up to the model's most_samples(). Only final text affects later languages.
  virtual Result<Heard> recognise(const Utterance& utterance, Pass pass) = 0;
  virtual std::string language() const = 0;
  virtual bool times_words() const = 0;
  // What is less sure than this is worth a second opinion.
  virtual float doubtful_confidence() const = 0;
};

Result<std::unique_ptr<Recogniser>> make_ctc(SpeechSession session, const SpeechRequest& request);
Result<std::unique_ptr<Recogniser>> make_whisper(SpeechSession session,
                                                 const SpeechRequest& request);

}  // namespace sedum::speech
