// Text from a FastConformer, with a CTC head or a transducer. Each token comes with its time.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/ascii.h"
#include "speech/encoder_stream.h"
#include "speech/ending.h"
#include "speech/recogniser.h"
#include "speech/search.h"

namespace sedum::speech {
namespace {

// Those of Parakeet-TDT v3, which is the one model whose tokenizer names languages.
constexpr std::array<std::string_view, 25> kLanguages = {
    "bg", "cs", "da", "de", "el", "en", "es", "et", "fi", "fr", "hr", "hu", "it",
    "lt", "lv", "mt", "nl", "pl", "pt", "ro", "ru", "sk", "sl", "sv", "uk"};

// For live sound. A chunk of one row would halve the wait, at twice the work and with more errors.
constexpr std::size_t kLiveChunkRows = 2;

bool is_multilingual(const Model& model) { return model.tokenizer().find("<|de|>").has_value(); }

// The model cannot be told a language, and may write a word or two in the wrong alphabet. So the
// alphabets that the language has no use for are barred. Any may use the Latin one, for names.
std::vector<Token> tokens_of_other_alphabets(const Model& model, std::string_view language) {
  const bool is_cyrillic = language == "bg" || language == "ru" || language == "uk";
  const auto is_foreign = [&](unsigned char byte) {
    return ((byte == 0xCE || byte == 0xCF) && language != "el") ||
           (byte >= 0xD0 && byte <= 0xD3 && !is_cyrillic);
  };
  std::vector<Token> tokens;
  const std::size_t count = std::min(model.tokenizer().size(), model.spec().vocabulary_size);
  for (Token token = 0; !language.empty() && std::cmp_less(token, count); ++token) {
    if (std::ranges::any_of(model.tokenizer().piece(token), is_foreign)) tokens.push_back(token);
  }
  return tokens;
}

bool is_punctuation(std::string_view piece) {
  return std::ranges::all_of(piece, [](char byte) {
    return static_cast<unsigned char>(byte) < 0x80 && byte != ' ' && !is_alphanumeric(byte);
  });
}

// Between two times, or else the second.
std::uint64_t end_of_voice(const Utterance& utterance, std::uint64_t start, std::uint64_t end) {
  const Ticks range{saturated_size(start / kTickSamples), divide_up(end, kTickSamples)};
  return std::min<std::uint64_t>(end, utterance.voiced(range).bounds.end * kTickSamples);
}

class Parakeet : public Recogniser {
 public:
  Parakeet(SpeechSession session, const SpeechRequest& request)
      : session_(std::move(session)),
        language_(request.language),
        words_(request.prompt, tokenizer()),
        barred_(tokens_of_other_alphabets(session_.model(), language_)),
        punctuates_(tokenizer().find("?").has_value()) {}

  Result<Recognition> recognise(const Utterance& utterance, Pass pass) override {
    const std::uint64_t end = utterance.start + utterance.samples.size();
    const bool is_streamed =
        live_ && utterance.start >= live_->start && utterance.start < live_->end;
    if (session_.audio().streams() && pass == Pass::kPartial) {
      if (!is_streamed) live_.emplace(session_, new_search(), utterance.start);
      SEDUM_TRY(stream(utterance, /*is_last=*/false));
      return phrases_in(live_->search.tokens(), live_->start, utterance);
    }
    if (is_streamed && pass == Pass::kFinal && end > live_->settled) return settle(utterance);

    // The sound that showed an utterance to be complete is then asked for again.
    if (last_.start != utterance.start || last_.end != end) {
      SEDUM_ASSIGN(const std::span<float> rows, session_.encode(utterance.normalised()));
      Search search = new_search();
      SEDUM_TRY(search.advance(rows));
      last_ = {utterance.start, end, phrases_in(search.tokens(), utterance.start, utterance)};
    }
    return last_.recognition;
  }

  std::string language() const override { return language_; }
  bool is_english_only() const override { return !is_multilingual(session_.model()); }
  Partials partials() const override {
    return session_.audio().streams() ? Partials::kStreamed : Partials::kByWords;
  }
  bool tells_endings() const override { return punctuates_; }
  float low_confidence() const override { return 0.9F; }

 private:
  // A stream goes on from one utterance to the next, unless there is silence between them.
  struct Live {
    Live(SpeechSession& session, Search fresh, std::uint64_t first)
        : encoder(session, kLiveChunkRows), search(std::move(fresh)), start(first), end(first) {}

    EncoderStream encoder;
    Search search;
    std::uint64_t start;  // These are on the recording's clock.
    std::uint64_t end;
    std::uint64_t settled = 0;  // The end of the last utterance that took its text from here.
  };

  const Tokenizer& tokenizer() const { return session_.model().tokenizer(); }
  Search new_search() { return {session_, words_, barred_}; }

  Status stream(const Utterance& utterance, bool is_last) {
    const std::uint64_t end = std::max(utterance.start + utterance.samples.size(), live_->end);
    live_->encoder.add(utterance.samples.last(saturated_size(end - live_->end)));
    live_->end = end;
    if (is_last) live_->encoder.end();
    while (true) {
      SEDUM_ASSIGN(const std::span<float> rows, live_->encoder.next_rows());
      if (rows.empty()) return {};
      SEDUM_TRY(live_->search.advance(rows));
    }
  }

  // Words that begin after its end are left for the next utterance.
  Result<Recognition> settle(const Utterance& utterance) {
    const std::uint64_t end = utterance.start + utterance.samples.size();
    const bool is_last = end >= live_->end;
    SEDUM_TRY(stream(utterance, is_last));
    const std::vector<Emission>& tokens = live_->search.tokens();
    const auto later = std::ranges::find_if(tokens, [&](const Emission& each) {
      return !is_last && tokenizer().piece(each.token).starts_with(' ') &&
             live_->start + std::uint64_t{each.row} * session_.audio().row_samples() >= end;
    });
    const std::span own(tokens.begin(), later);
    Recognition recognition = phrases_in(own, live_->start, utterance);
    live_->search.drop_tokens(own.size());
    live_->settled = end;
    if (is_last) live_.reset();
    return recognition;
  }

  // A phrase ends with a sentence, or without punctuation at two lines of text. It also ends at a
  // pause, which must be the longer the shorter the phrase is.
  bool is_over(const Phrase& phrase, std::uint64_t next_start) const {
    constexpr std::size_t kFullBytes = 76;
    const bool is_short = phrase.text.size() < kFullBytes / 3;
    const std::size_t pause = is_short      ? 3 * kSampleRate / 2
                              : punctuates_ ? kSampleRate
                                            : kSampleRate / 2;
    return next_start >= phrase.end + pause ||
           (punctuates_ ? ends_sentence(phrase.text) : phrase.text.size() >= kFullBytes);
  }

  // The rows are counted from `origin`, on the recording's clock.
  Recognition phrases_in(std::span<const Emission> tokens, std::uint64_t origin,
                         const Utterance& utterance) const {
    const auto time_of = [&](std::uint64_t row) {
      return std::clamp<std::uint64_t>(origin + row * session_.audio().row_samples(),
                                       utterance.start,
                                       utterance.start + utterance.samples.size()) -
             utterance.start;
    };
    Recognition recognition;
    std::vector<Phrase>& phrases = recognition.phrases;
    float log_sum = 0;  // These two are of the last phrase.
    float count = 0;
    for (const Emission& each : tokens) {
      const std::string_view piece = tokenizer().piece(each.token);
      if (tokenizer().is_control(each.token) || piece.starts_with("<|")) continue;
      if (phrases.empty() && is_punctuation(piece)) continue;
      const std::uint64_t start = time_of(each.row);
      const bool starts_word = phrases.empty() || piece.starts_with(' ');
      if (phrases.empty() || (starts_word && is_over(phrases.back(), start))) {
        phrases.push_back({.start = start, .text = piece.starts_with(' ') ? "" : " "});
        log_sum = count = 0;
      }
      Phrase& phrase = phrases.back();
      if (starts_word) phrase.words.push_back({.start = start});
      phrase.text += piece;
      phrase.words.back().text += piece;
      // Punctuation may come long after its word, and a duration may reach into a pause.
      if (!is_punctuation(piece))
        phrase.end = phrase.words.back().end =
            end_of_voice(utterance, start, time_of(each.end_row));
      log_sum += each.log_probability;
      phrase.confidence = std::exp(log_sum / ++count);
      recognition.last_token_chance = std::exp(each.log_probability);
    }
    return recognition;
  }

  SpeechSession session_;
  std::string language_;
  WordList words_;
  std::vector<Token> barred_;
  bool punctuates_;
  std::optional<Live> live_;
  struct {
    std::uint64_t start;
    std::uint64_t end;
    Recognition recognition;
  } last_{};
};

}  // namespace

Result<std::unique_ptr<Recogniser>> make_parakeet(SpeechSession session,
                                                  const SpeechRequest& request) {
  if (request.translates) return fail(ErrorKind::kUnsupported, "`translate` needs a Whisper model");
  const std::string& code = request.language;
  if (!is_multilingual(session.model()) && !code.empty() && code != "en") {
    return fail(ErrorKind::kUnsupported,
                "a `language` other than en needs parakeet:v3 or a Whisper model");
  }
  if (!code.empty() && std::ranges::count(kLanguages, code) == 0) {
    return fail(ErrorKind::kUnsupported,
                "`language` is `{:.20}`, which is not among this model's 25; take a Whisper model",
                code);
  }
  return std::make_unique<Parakeet>(std::move(session), request);
}

}  // namespace sedum::speech
