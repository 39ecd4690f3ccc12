// Times Whisper's words by its cross-attention, as Transformers and OpenAI's own code do.
//
// A few of the decoder's heads look at the sound of the token that they are about to give. Their
// weights are smoothed and averaged, and dynamic time warping finds the best path through them. No
// back end keeps those weights, so they are computed again here from the heads' queries and keys.
#pragma once

#include "speech/recogniser.h"

namespace sedum::speech {

class WordTimer {
 public:
  // The session must read keys, and outlive this.
  explicit WordTimer(SpeechSession& session);

  // As the session's feed(), but it keeps the queries of those rows. It must be shown the token
  // before the text, and then the text.
  Result<std::span<float>> feed(std::span<const Token> tokens, std::size_t rows);

  // In bytes of the text that it was shown.
  struct Text {
    std::span<const std::size_t> token_ends;
    std::span<const std::size_t> phrase_starts;
  };
  // Gives the phrases their words.
  void time_words(const Utterance& utterance, const Text& text, std::span<Phrase> phrases) const;

 private:
  struct Head {
    std::size_t layer;  // Among `layers_`.
    std::size_t index;
    std::vector<float> queries;
  };

  std::size_t cache_of(std::size_t layer) const;
  std::vector<float> weights_of(const Head& head, std::span<const std::size_t> ticks) const;
  std::vector<std::size_t> token_starts(std::span<const std::size_t> ticks) const;

  SpeechSession* session_;
  std::vector<std::size_t> layers_;
  std::vector<Head> heads_;
  std::size_t head_dim_;
  std::size_t rows_ = 0;
};

}  // namespace sedum::speech
