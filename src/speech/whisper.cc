// Greedy decoding with Whisper. An utterance is never shown the text of the last, which is how a
// mistake comes to repeat itself through a long recording.
#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "base/ascii.h"
#include "kernels/top_k.h"
#include "speech/alignment.h"
#include "speech/recogniser.h"
#include "speech/whisper_rules.h"
#include "speech/word_timer.h"

namespace sedum::speech {
namespace {

static_assert(kTickSamples == kSampleRate / 50, "there is a timestamp token for each tick");
constexpr float kSureOfLanguage = 0.7F;
// English-only models have the language tokens too, but one token fewer in all.
constexpr std::size_t kEnglishVocabulary = 51864;

// The likelier the model finds that there is no speech, the surer it must be of its text. Real
// speech can score 0.6 for no speech; knocks and beeps score over 0.8, and their text under 0.2.
// A gap has been skipped once already, so its text must be surer still.
bool is_hallucinated(float no_speech, float confidence, Pass pass) {
  return confidence < 1.5F * (no_speech - (pass == Pass::kGap ? 0.2F : 0.45F));
}

// It was trained on whole windows. With less silence than this after the speech, it repeats itself.
std::size_t least_silence(std::size_t samples) {
  constexpr std::size_t kLeastSilence = 4 * kSampleRate;
  constexpr std::size_t kLeastWindow = 16 * kSampleRate;
  return std::max(samples + kLeastSilence, kLeastWindow) - samples;
}

struct Decoded {
  std::vector<Token> tokens;
  std::vector<float> log_probabilities;
  bool is_looping = true;
};

struct Transcript {
  std::vector<Phrase> phrases;
  std::vector<std::size_t> phrase_starts;  // These two are in bytes of all its text.
  std::vector<std::size_t> token_ends;
};

class Whisper : public Recogniser {
 public:
  Whisper(SpeechSession session, Controls controls, const SpeechRequest& request)
      : session_(std::move(session)),
        controls_(controls),
        translates_(request.translates),
        has_timestamps_(request.wants_timestamps) {}

  Status set_language(const std::string& code) {
    if (is_english_only()) {
      if (!translates_ && (code.empty() || code == "en")) return {};
      return fail(ErrorKind::kUnsupported, "this model knows only English; take one without .en");
    }
    if (code.empty()) return {};
    language_ = tokenizer().find(formatted("<|{}|>", code)).value_or(0);
    final_language_ = language_;
    is_language_given_ = true;
    if (language_ > controls_.start && language_ < controls_.translate) return {};
    return fail(
        ErrorKind::kInvalidArgument,
        "`language` is `{:.20}`, which the model does not know; give a code such as en or de",
        code);
  }

  Status set_prompt(const std::string& prompt) {
    prefix_ = {controls_.start};
    if (prompt.empty()) return {};
    SEDUM_ASSIGN(prefix_, tokenizer().encode(" " + prompt, {.plain = true}));
    std::erase_if(prefix_, [&](Token token) { return token >= controls_.end; });
    const auto most = static_cast<std::ptrdiff_t>(context() / 2 - 1);
    if (std::ssize(prefix_) > most) prefix_.erase(prefix_.begin(), prefix_.end() - most);
    prefix_.insert(prefix_.begin(), controls_.previous);
    prefix_.push_back(controls_.start);
    return {};
  }

  Result<Recognition> recognise(const Utterance& utterance, Pass pass) override {
    const std::size_t length = utterance.samples.size();
    SEDUM_TRY(session_.encode(utterance.normalised(),
                              pass == Pass::kFastPartial ? least_silence(length) : SIZE_MAX));
    // Without the prompt, which would make noise seem to be speech in its own language.
    SEDUM_ASSIGN(std::span<float> logits, session_.feed({&controls_.start, 1}));
    const float no_speech = std::exp(logits[controls_.no_speech] - session_.log_sum_exp(logits));
    std::vector<Token> task;
    const bool is_final = pass == Pass::kFinal || pass == Pass::kGap;
    bool is_sure = false;
    bool may_mix_languages = false;
    if (!is_english_only()) {
      if (!is_language_given_) is_sure = detect_language(logits, utterance);
      if (!is_language_given_ && is_final)
        may_mix_languages = has_second_language(logits, utterance);
      task = {language_, translates_ ? controls_.translate : controls_.transcribe};
    }
    if (prefix_.size() > 1) {
      session_.forget_tokens();
      SEDUM_ASSIGN(logits, session_.feed(prefix_));
    }
    // Timestamps are what let it skip.
    const bool is_timed = has_timestamps_ && pass != Pass::kGap;
    std::vector<Token> timed_task = task;
    timed_task.push_back(controls_.first_time());
    if (!is_timed) task.push_back(controls_.no_timestamps);
    if (!task.empty()) {
      SEDUM_ASSIGN(logits, session_.feed(task));
    }

    SEDUM_ASSIGN(const Decoded decoded,
                 decode_greedily(logits, is_timed, context() - prefix_.size() - task.size()));
    std::vector<Skip> skips;
    std::optional<WordTimer> timer;
    if (is_final && has_timestamps_) timer.emplace(session_);
    if (is_final) {
      SEDUM_ASSIGN(skips, find_skips(utterance, timed_task, decoded.tokens, timer));
    }
    Transcript transcript = transcript_of(decoded, skips, length);
    if (timer) {
      timer->time_words(utterance, {transcript.token_ends, transcript.phrase_starts},
                        transcript.phrases);
    }
    Recognition recognition{std::move(transcript.phrases), decoded.is_looping, may_mix_languages};
    for (Phrase& phrase : recognition.phrases) phrase.no_speech = no_speech;
    std::erase_if(recognition.phrases, [&](const Phrase& phrase) {
      return is_hallucinated(no_speech, phrase.confidence, pass);
    });
    if (is_final && !recognition.phrases.empty()) {
      final_language_ = language_;
      if (is_sure) sure_language_ = language_;
    }
    return recognition;
  }

  std::string language() const override {
    if (is_english_only()) return "en";
    const std::string_view spelling = tokenizer().piece(final_language_);
    return spelling.size() > 4 ? std::string(spelling.substr(2, spelling.size() - 4)) : "";
  }

  bool is_english_only() const override {
    return session_.model().spec().vocabulary_size == kEnglishVocabulary ||
           controls_.translate <= controls_.start + 1;
  }

  Partials partials() const override { return Partials::kByStretches; }
  float low_confidence() const override { return 0.65F; }

 private:
  const Tokenizer& tokenizer() const { return session_.model().tokenizer(); }
  std::size_t context() const { return session_.model().spec().context_length; }

  std::span<const float> language_logits(std::span<const float> logits) const {
    return logits.subspan(controls_.start + 1, controls_.translate - controls_.start - 1);
  }

  // Whether a second language is likely enough to be in the sound too. Close languages are always
  // each other's runner-up, so one must be twice as likely as it last was, unless it has led since.
  bool has_second_language(std::span<const float> logits, const Utterance& utterance) {
    constexpr float kLeastProbability = 0.015F;  // In speech of one language it is about 0.005.
    const std::span<const float> languages = language_logits(logits);
    std::array<Scored, 2> likeliest{};
    find_top_k(session_.executor().kernels(), languages, likeliest);
    const float chance = std::exp(likeliest[1].score - session_.log_sum_exp(languages));
    runner_up_chances_.erase(likeliest[0].token);
    float& last_chance = runner_up_chances_[likeliest[1].token];
    if (chance < std::max(kLeastProbability, 2 * last_chance)) return false;
    last_chance = chance;
    const Token first_language = controls_.start + 1;
    if (utterance.start >= mixture_.end) {
      mixture_ = {{first_language + likeliest[0].token, first_language + likeliest[1].token},
                  utterance.start + utterance.samples.size()};
    }
    return true;
  }

  // Says whether it is sure. If not, the last language that it was sure of goes on, unless this is
  // a part of a mixed utterance and is likeliest to be in one of its two languages.
  bool detect_language(std::span<const float> logits, const Utterance& utterance) {
    const std::span<const float> languages = language_logits(logits);
    const auto best = std::ranges::max_element(languages);
    const bool is_sure = std::exp(*best - session_.log_sum_exp(languages)) > kSureOfLanguage;
    const Token likeliest = controls_.start + 1 + static_cast<Token>(best - languages.begin());
    const bool is_expected =
        utterance.start < mixture_.end && std::ranges::count(mixture_.languages, likeliest) > 0;
    language_ = is_sure || is_expected ? likeliest : sure_language_.value_or(likeliest);
    return is_sure;
  }

  Result<Decoded> decode_greedily(std::span<float> logits, bool is_timed, std::size_t room) {
    Decoded decoded;
    std::vector<Token> text;
    for (; room > 0; --room) {
      apply_rules(controls_, decoded.tokens, is_timed, session_, logits);
      Scored best{};
      find_top_k(session_.executor().kernels(), logits, {&best, 1});
      if (best.token == controls_.end) {
        decoded.is_looping = false;
        break;
      }
      decoded.tokens.push_back(best.token);
      decoded.log_probabilities.push_back(best.score - session_.log_sum_exp(logits));
      if (!controls_.is_time(best.token)) text.push_back(best.token);
      if (std::size_t looped = looped_tokens(text); looped > 0) {
        for (; looped > 0; decoded.tokens.pop_back())
          looped -= controls_.is_time(decoded.tokens.back()) ? 0 : 1;
        break;
      }
      SEDUM_ASSIGN(logits, session_.feed({&best.token, 1}));
    }
    return decoded;
  }

  // Whether these logits favour another word, and not just another case or spelling.
  bool begins_otherwise(std::span<const float> logits, Token first) {
    constexpr float kPlausible = 0.2F;
    const auto best = static_cast<Token>(std::ranges::max_element(logits) - logits.begin());
    const auto initials = [&](Token token) {
      return lower_case(tokenizer().piece(token).substr(0, 3));
    };
    return initials(best) != initials(first) &&
           std::exp(logits[first] - session_.log_sum_exp(logits)) < kPlausible;
  }

  // Shows the model its own text in timed mode, several tokens at a step. A timer watches.
  Result<std::vector<Skip>> find_skips(const Utterance& utterance, std::vector<Token> task,
                                       std::vector<Token> text, std::optional<WordTimer>& timer) {
    const auto feed = [&](std::span<const Token> tokens, std::size_t rows) {
      return timer ? timer->feed(tokens, rows) : session_.feed(tokens, rows);
    };
    task.insert(task.begin(), controls_.start);
    std::erase_if(text, [&](Token token) { return controls_.is_time(token); });
    text.resize(std::min(text.size(), context() - task.size()));
    session_.forget_tokens();
    SEDUM_ASSIGN(const std::span<const float> first_logits, feed(task, 1));
    Alignment alignment(utterance);
    if (!text.empty() && begins_otherwise(first_logits.first(controls_.end), text[0]))
      alignment.distrust_start();
    const std::size_t width = session_.model().spec().vocabulary_size;
    const std::size_t most_rows = std::min(kMaxGemvRows, session_.executor().max_rows());
    for (std::size_t first = 0; first < text.size(); first += most_rows) {
      const std::size_t rows = std::min(most_rows, text.size() - first);
      SEDUM_ASSIGN(const std::span<const float> logits,
                   feed(std::span(text).subspan(first, rows), rows));
      for (std::size_t row = 0; row < rows; ++row) {
        alignment.add(tokenizer().piece(text[first + row]),
                      logits.subspan(row * width, width).subspan(controls_.first_time()));
      }
    }
    return alignment.skips();
  }

  // A phrase ends at a timestamp or a skip, and is kept out of the skips on either side.
  Transcript transcript_of(const Decoded& decoded, std::span<const Skip> skips,
                           std::size_t length) const {
    const auto sample_at = [&](std::size_t tick) { return std::min(tick * kTickSamples, length); };
    Transcript transcript;
    std::size_t bytes = 0;
    Phrase phrase{.start = 0};
    float log_sum = 0;
    std::size_t count = 0;
    const auto close_at = [&](std::uint64_t end) {
      const std::uint64_t latest = skips.empty() ? length : sample_at(skips.front().ticks.first);
      phrase.end = std::max(phrase.start, std::min(end, latest));
      if (count > 0) phrase.confidence = std::exp(log_sum / static_cast<float>(count));
      if (phrase.text.find_first_not_of(' ') != std::string::npos) {
        transcript.phrases.push_back(phrase);
        transcript.phrase_starts.push_back(bytes - phrase.text.size());
      }
      phrase = {.start = phrase.end};
      log_sum = 0;
      count = 0;
    };
    for (std::size_t index = 0; index < decoded.tokens.size(); ++index) {
      const Token token = decoded.tokens[index];
      if (controls_.is_time(token)) {
        close_at(sample_at(token - controls_.first_time()));
        continue;
      }
      if (!skips.empty() && skips.front().tokens_before == transcript.token_ends.size()) {
        close_at(length);
        phrase.start = sample_at(skips.front().ticks.end);
        skips = skips.subspan(1);
      }
      phrase.text += tokenizer().piece(token);
      log_sum += decoded.log_probabilities[index];
      ++count;
      bytes += tokenizer().piece(token).size();
      transcript.token_ends.push_back(bytes);
    }
    close_at(length);
    return transcript;
  }

  SpeechSession session_;
  Controls controls_;
  bool translates_;
  bool has_timestamps_;
  std::vector<Token> prefix_;  // Up to the start of the transcript.
  Token language_ = -1;
  Token final_language_ = -1;  // Of the last final text.
  std::optional<Token> sure_language_;
  std::map<Token, float> runner_up_chances_;  // By a language's place among the languages.
  // The last utterance that may have held two languages.
  struct {
    std::array<Token, 2> languages;
    std::uint64_t end;  // In samples.
  } mixture_{};
  bool is_language_given_ = false;
};

}  // namespace

Result<std::unique_ptr<Recogniser>> make_whisper(SpeechSession session,
                                                 const SpeechRequest& request) {
  SEDUM_ASSIGN(const Controls controls, Controls::of(session.model()));
  auto whisper = std::make_unique<Whisper>(std::move(session), controls, request);
  SEDUM_TRY(whisper->set_language(request.language));
  SEDUM_TRY(whisper->set_prompt(request.prompt));
  return whisper;
}

}  // namespace sedum::speech
