#include "speech/ending.h"

#include <algorithm>
#include <array>

#include "base/ascii.h"

namespace sedum::speech {
namespace {

constexpr std::size_t kJudgedTicks = 6 * kTicksInSecond;
constexpr std::array<std::string_view, 6> kTitles = {"Dr.", "Mr.", "Mrs.", "Ms.", "Prof.", "St."};
// In English, these nearly always lead on to another.
constexpr std::array<std::string_view, 20> kLeadingWords = {
    "a",  "an", "and", "at",  "because", "but", "for", "from", "if",   "my",
    "of", "or", "our", "the", "their",   "to",  "uh",  "um",   "with", "your"};
// Of the closing mark. Someone who has been speaking for long is likelier to go on.
constexpr float kLeastMarkChance = 0.6F;
constexpr float kLeastMarkChanceIfLong = 0.9F;

std::string_view last_word(std::string_view text) { return text.substr(text.rfind(' ') + 1); }

}  // namespace

bool ends_sentence(std::string_view text) {
  const std::string_view word = last_word(text);
  if (!word.ends_with('.')) return word.ends_with('?') || word.ends_with('!');
  const bool is_initial = word.size() == 2 && word[0] >= 'A' && word[0] <= 'Z';
  return !is_initial && !word.ends_with("..") && std::ranges::count(kTitles, word) == 0;
}

Result<bool> is_complete(const Utterance& utterance, Recogniser& recogniser) {
  if (!utterance.may_be_speech()) return false;
  const std::size_t size = utterance.ticks.size();
  const bool takes_all = size <= kJudgedTicks || recogniser.partials() == Partials::kStreamed;
  SEDUM_ASSIGN(const Recognition recognition,
               recogniser.recognise(utterance.part({takes_all ? 0 : size - kJudgedTicks, size}),
                                    Pass::kPartial));
  if (recognition.phrases.empty()) return false;
  const std::string_view text = recognition.phrases.back().text;
  const std::string_view word = last_word(text);
  return ends_sentence(text) &&
         recognition.last_token_chance >
             (size <= kJudgedTicks ? kLeastMarkChance : kLeastMarkChanceIfLong) &&
         std::ranges::count(kLeadingWords, lower_case(word.substr(0, word.size() - 1))) == 0;
}

Result<bool> adds_words(const Utterance& ended, const Utterance& next, Recogniser& recogniser) {
  const bool follows_at_once = next.start == ended.start + ended.samples.size();
  if (!follows_at_once || recogniser.partials() != Partials::kByWords ||
      next.voiced({0, next.ticks.size()}).count > kTicksInSecond) {
    return true;
  }
  const std::size_t size = ended.ticks.size();
  const Utterance before = ended.part({size - std::min(size, kJudgedTicks), size});
  std::vector<float> samples(before.samples.begin(), before.samples.end());
  samples.insert(samples.end(), next.samples.begin(), next.samples.end());
  std::vector<VadFrame> ticks(before.ticks.begin(), before.ticks.end());
  ticks.insert(ticks.end(), next.ticks.begin(), next.ticks.end());
  SEDUM_ASSIGN(const Recognition both,
               recogniser.recognise({before.start, samples, ticks}, Pass::kPartial));
  // A model may give nothing for the whole, which shows nothing about its end.
  return both.phrases.empty() || both.phrases.back().end > before.samples.size();
}

}  // namespace sedum::speech
