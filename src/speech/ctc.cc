// Greedy CTC: each row's best token, without repeats and blanks.
#include <algorithm>
#include <cmath>

#include "speech/recogniser.h"

namespace sedum::speech {
namespace {

// A phrase ends when it would fill a subtitle's two lines, or at a pause. The shorter it is, the
// longer that must be.
bool is_over(const Phrase& phrase, std::uint64_t next_start) {
  constexpr std::size_t kFullBytes = 76;
  const std::size_t pause =
      phrase.text.size() < kFullBytes / 3 ? 3 * kSampleRate / 2 : kSampleRate / 2;
  return phrase.text.size() >= kFullBytes || next_start >= phrase.end + pause;
}

class Ctc : public Recogniser {
 public:
  Ctc(SpeechSession session, std::string language)
      : session_(std::move(session)), language_(std::move(language)) {}

  Result<Recognition> recognise(const Utterance& utterance, Pass /*pass*/) override {
    const std::size_t length = utterance.samples.size();
    SEDUM_ASSIGN(const std::span<const float> logits, session_.encode(utterance.normalised()));
    const Tokenizer& tokenizer = session_.model().tokenizer();
    const std::size_t width = session_.model().spec().vocabulary_size;
    const auto blank = static_cast<Token>(width - 1);
    const std::size_t row_samples = session_.audio().row_samples();
    Recognition recognition;
    Token last = blank;
    for (std::size_t row = 0; row < logits.size() / width; ++row) {
      const std::span scores = logits.subspan(row * width, width);
      const auto token = static_cast<Token>(std::ranges::max_element(scores) - scores.begin());
      const bool is_repeated = std::exchange(last, token) == token;
      if (is_repeated || token == blank || tokenizer.is_control(token)) continue;
      const std::size_t start = std::min(row * row_samples, length);
      add({start, std::min(start + row_samples, length), std::string(tokenizer.piece(token))},
          scores[token] - session_.log_sum_exp(scores), recognition.phrases);
    }
    return recognition;
  }

  std::string language() const override { return language_; }
  bool times_words() const override { return true; }
  float low_confidence() const override { return 0.9F; }

 private:
  void add(const Word& piece, float log_probability, std::vector<Phrase>& phrases) {
    const bool starts_word = phrases.empty() || piece.text.starts_with(' ');
    if (phrases.empty() || (starts_word && is_over(phrases.back(), piece.start))) {
      phrases.push_back({.start = piece.start, .text = piece.text.starts_with(' ') ? "" : " "});
      log_sum_ = 0;
      tokens_ = 0;
    }
    Phrase& phrase = phrases.back();
    if (starts_word) phrase.words.push_back({.start = piece.start});
    phrase.text += piece.text;
    phrase.words.back().text += piece.text;
    phrase.end = phrase.words.back().end = piece.end;
    log_sum_ += log_probability;
    phrase.confidence = std::exp(log_sum_ / static_cast<float>(++tokens_));
  }

  SpeechSession session_;
  std::string language_;
  float log_sum_ = 0;  // These two are of the last phrase.
  std::size_t tokens_ = 0;
};

}  // namespace

Result<std::unique_ptr<Recogniser>> make_ctc(SpeechSession session, const SpeechRequest& request) {
  if (request.translates || !request.prompt.empty()) {
    return fail(ErrorKind::kUnsupported, "`{}` needs a Whisper model",
                request.translates ? "translate" : "prompt");
  }
  if (!request.language.empty() && request.language != "en")
    return fail(ErrorKind::kUnsupported, "a `language` other than en needs a Whisper model");
  return std::make_unique<Ctc>(std::move(session), request.language);
}

}  // namespace sedum::speech
