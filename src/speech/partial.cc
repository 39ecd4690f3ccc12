#include "speech/partial.h"

#include <algorithm>

namespace sedum::speech {
namespace {

constexpr std::uint64_t kLeastNewSamples = kSampleRate * 3 / 20;
// Words are open to change for this long, and are encoded with this much before them.
constexpr std::uint64_t kOpenSamples = 2 * kSampleRate;
constexpr std::uint64_t kContextSamples = 2 * kSampleRate;
constexpr std::uint64_t kSeamSamples = kOpenSamples + kSampleRate / 4;  // The farthest back.

// In fast passes, a stretch that outgrows the longest is cut, with at least these ticks on each
// side.
constexpr std::size_t kLongestStretch = 12 * kTicksInSecond;
constexpr std::size_t kBeforeCut = 4 * kTicksInSecond;
constexpr std::size_t kAfterCut = kTicksInSecond;
// A fast pass is two or three times as quick as an ordinary one.
constexpr int kFastSpeedUp = 3;

}  // namespace

bool Partial::is_due(const Utterance& utterance, const Recogniser& recogniser) const {
  const std::uint64_t least = recogniser.partials() == Partials::kStreamed ? 1 : kLeastNewSamples;
  return utterance.start + utterance.samples.size() >= transcribed_until_ + least &&
         utterance.may_be_speech();
}

Result<std::string> Partial::update(const Utterance& utterance, Recogniser& recogniser) {
  if (std::exchange(start_, utterance.start) != utterance.start) {
    words_.clear();
    settled_ticks_ = 0;
    settled_text_.clear();
  }
  const Partials method = recogniser.partials();
  Result<std::string> text = method == Partials::kByWords ? by_words(utterance, recogniser)
                             : method == Partials::kByStretches
                                 ? by_stretches(utterance, recogniser)
                                 : text_of(utterance, recogniser);
  transcribed_until_ = start_ + utterance.samples.size();
  return text;
}

Result<std::string> Partial::by_stretches(const Utterance& utterance, Recogniser& recogniser) {
  const std::size_t ticks = utterance.ticks.size();
  if (is_fast_ && ticks > settled_ticks_ + kLongestStretch) {
    const std::size_t cut = utterance.quietest({settled_ticks_ + kBeforeCut, ticks - kAfterCut});
    SEDUM_ASSIGN(const std::string text,
                 text_of(utterance.part({settled_ticks_, cut}), recogniser));
    settled_text_ += text;
    settled_ticks_ = cut;
  }
  SEDUM_ASSIGN(const std::string open,
               text_of(utterance.part({settled_ticks_, ticks}), recogniser));
  return settled_text_ + open;
}

Result<std::string> Partial::text_of(const Utterance& stretch, Recogniser& recogniser) {
  std::string text;
  if (!stretch.may_be_speech()) return text;
  const auto began = std::chrono::steady_clock::now();
  SEDUM_ASSIGN(const Recognition recognition,
               recogniser.recognise(stretch, is_fast_ ? Pass::kFastPartial : Pass::kPartial));
  is_fast_ =
      recogniser.partials() == Partials::kByStretches &&
      std::chrono::steady_clock::now() - began >= time_limit_ / (is_fast_ ? kFastSpeedUp : 1);
  for (const Phrase& phrase : recognition.phrases) text += phrase.text;
  return text;
}

Result<std::string> Partial::by_words(const Utterance& utterance, Recogniser& recogniser) {
  const auto is_open = [&](const Word& word) {
    return word.start + kOpenSamples > transcribed_until_;
  };
  const auto open = std::ranges::find_if(words_, is_open);
  // Between two words, so that neither is lost or doubled if its time moves a little. Sound with no
  // words in it is left behind too.
  std::uint64_t seam = start_;
  if (open != words_.begin())
    seam = open == words_.end() ? words_.back().end : (open[-1].start + open->start) / 2;
  seam = std::max(seam + kSeamSamples, transcribed_until_) - kSeamSamples;
  words_.erase(open, words_.end());

  const std::uint64_t earliest = std::max(seam, start_ + kContextSamples) - kContextSamples;
  const Utterance recent =
      utterance.part({saturated_size((earliest - start_) / kTickSamples), utterance.ticks.size()});
  const std::uint64_t from = recent.start;
  SEDUM_ASSIGN(const Recognition recognition, recogniser.recognise(recent, Pass::kPartial));
  for (const Phrase& phrase : recognition.phrases) {
    for (const Word& word : phrase.words) {
      if (from + word.start >= seam)
        words_.push_back({from + word.start, from + word.end, word.text});
    }
  }
  std::string text;
  for (const Word& word : words_) text += word.text;
  return text;
}

}  // namespace sedum::speech
