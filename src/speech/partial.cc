#include "speech/partial.h"

#include <algorithm>

namespace sedum::speech {
namespace {

constexpr std::uint64_t kLeastNews = kSampleRate * 3 / 20;
// Words are open to change for this long, and are heard with this much before them.
constexpr std::uint64_t kOpenSamples = 2 * kSampleRate;
constexpr std::uint64_t kContextSamples = 2 * kSampleRate;
constexpr std::uint64_t kSeamSamples = kOpenSamples + kSampleRate / 4;  // The farthest back.

}  // namespace

bool Partial::is_due(const Utterance& utterance) const {
  return utterance.start + utterance.samples.size() >= heard_until_ + kLeastNews &&
         utterance.may_be_speech();
}

Result<std::string> Partial::update(const Utterance& utterance, Recogniser& recogniser) {
  if (std::exchange(start_, utterance.start) != utterance.start) words_.clear();
  const auto is_open = [&](const Word& word) { return word.start + kOpenSamples > heard_until_; };
  const auto open = std::ranges::find_if(words_, is_open);
  // Between two words, so that neither is lost or doubled if its time moves a little. Sound with no
  // words in it is left behind too.
  std::uint64_t seam = start_;
  if (open != words_.begin())
    seam = open == words_.end() ? words_.back().end : (open[-1].start + open->start) / 2;
  if (recogniser.times_words()) seam = std::max(seam + kSeamSamples, heard_until_) - kSeamSamples;
  words_.erase(open, words_.end());

  const std::uint64_t from = std::max(seam, start_ + kContextSamples) - kContextSamples;
  SEDUM_ASSIGN(
      const Heard heard,
      recogniser.recognise(std::span(utterance.samples).subspan(from - start_), Pass::kPartial));
  heard_until_ = start_ + utterance.samples.size();
  std::string text;
  for (const Phrase& phrase : heard.phrases) {
    if (phrase.words.empty()) text += phrase.text;
    for (const Word& word : phrase.words) {
      if (from + word.start >= seam)
        words_.push_back({from + word.start, from + word.end, word.text});
    }
  }
  for (const Word& word : words_) text += word.text;
  return text;
}

}  // namespace sedum::speech
