// From one utterance to its text. The model's AudioConfig chooses the decoding: Whisper's decoder
// writes a token at a time, and Parakeet's tokens are found in its encoder's rows.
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
  std::string text;                // With the space before it, if it has one.
  float confidence;                // The geometric mean of its tokens' probabilities.
  std::vector<Word> words;         // If they are timed.
  std::optional<float> no_speech;  // Whisper's probability that its utterance had none.
};

struct Recognition {
  std::vector<Phrase> phrases;  // After kFinal or kGap, they leave out what the model skipped.
  bool is_looping = false;      // It began to repeat itself, and may have missed the rest.
  bool may_mix_languages = false;
  float last_token_chance = 0;
};

// How partial text is made, which partial.h explains.
enum class Partials { kByStretches, kByWords, kStreamed };

enum class Pass {
  kPartial,      // Of an utterance that is still going on.
  kFastPartial,  // The same, trading some accuracy for time.
  kFinal,
  kGap,  // Of speech that a final pass skipped.
};

class Recogniser {
 public:
  virtual ~Recogniser() = default;

  // Takes up to the model's most_samples(). Only final text affects later languages.
  virtual Result<Recognition> recognise(const Utterance& utterance, Pass pass) = 0;
  // Empty if it is not known.
  virtual std::string language() const = 0;
  virtual bool is_english_only() const = 0;
  virtual Partials partials() const = 0;
  // Whether its punctuation shows that a speaker has finished, and is quick to be had.
  virtual bool tells_endings() const { return false; }
  // A phrase with less confidence than this is worth a second opinion.
  virtual float low_confidence() const = 0;
};

Result<std::unique_ptr<Recogniser>> make_parakeet(SpeechSession session,
                                                  const SpeechRequest& request);
Result<std::unique_ptr<Recogniser>> make_whisper(SpeechSession session,
                                                 const SpeechRequest& request);

}  // namespace sedum::speech
