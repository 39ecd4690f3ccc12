#include "speech/partial.h"

#include <numeric>

namespace sedum::speech {
namespace {

constexpr std::uint64_t kLeastNewSamples = kSampleRate * 3 / 20;

// In ticks. A stretch that outgrows the longest is cut where it is quietest, so as to leave between
// the least and the most.
struct Cutting {
  std::size_t longest;
  std::size_t most_left;
  std::size_t least_left;

  std::size_t next_start(const Utterance& utterance, std::size_t start) const {
    const std::size_t end = utterance.ticks.size();
    return end > start + longest ? utterance.quietest({end - most_left, end - least_left}) : start;
  }
};
constexpr std::size_t kTenth = kTicksInSecond / 10;
constexpr Cutting kWithTimes{55 * kTenth, 35 * kTenth, 15 * kTenth};
constexpr Cutting kFastWithTimes{35 * kTenth, 25 * kTenth, 11 * kTenth};
constexpr Cutting kFastWithoutTimes{120 * kTenth, 80 * kTenth, 10 * kTenth};

// A fast pass is up to three times as quick as an ordinary one.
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
  const std::size_t cut =
      is_fast_ ? kFastWithoutTimes.next_start(utterance, settled_ticks_) : settled_ticks_;
  if (cut != settled_ticks_) {
    SEDUM_ASSIGN(const std::string text,
                 text_of(utterance.part({settled_ticks_, cut}), recogniser));
    settled_text_ += text;
    settled_ticks_ = cut;
  }
  SEDUM_ASSIGN(const std::string open,
               text_of(utterance.part({settled_ticks_, utterance.ticks.size()}), recogniser));
  return settled_text_ + open;
}

// The words before the cut stand as the last pass gave them, with the sound after them to go by.
Result<std::string> Partial::by_words(const Utterance& utterance, Recogniser& recogniser) {
  const Cutting& cutting = is_fast_ ? kFastWithTimes : kWithTimes;
  settled_ticks_ = cutting.next_start(utterance, settled_ticks_);
  const Utterance open = utterance.part({settled_ticks_, utterance.ticks.size()});
  std::erase_if(
      words_, [&](const Word& word) { return std::midpoint(word.start, word.end) >= open.start; });
  SEDUM_ASSIGN(const Recognition recognition, timed_pass(open, recogniser));
  for (const Phrase& phrase : recognition.phrases) {
    for (const Word& word : phrase.words)
      words_.push_back({open.start + word.start, open.start + word.end, word.text});
  }
  std::string text;
  for (const Word& word : words_) text += word.text;
  return text;
}

Result<std::string> Partial::text_of(const Utterance& stretch, Recogniser& recogniser) {
  std::string text;
  if (!stretch.may_be_speech()) return text;
  SEDUM_ASSIGN(const Recognition recognition, timed_pass(stretch, recogniser));
  for (const Phrase& phrase : recognition.phrases) text += phrase.text;
  return text;
}

Result<Recognition> Partial::timed_pass(const Utterance& stretch, Recogniser& recogniser) {
  const auto began = std::chrono::steady_clock::now();
  Result<Recognition> recognition =
      recogniser.recognise(stretch, is_fast_ ? Pass::kFastPartial : Pass::kPartial);
  is_fast_ =
      recogniser.partials() != Partials::kStreamed &&
      std::chrono::steady_clock::now() - began >= time_limit_ / (is_fast_ ? kFastSpeedUp : 1);
  return recognition;
}

}  // namespace sedum::speech
