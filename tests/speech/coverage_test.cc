#include "speech/coverage.h"

#include <gtest/gtest.h>

#include <random>

#include "speech/alignment.h"
#include "support/must.h"

namespace sedum::speech {
namespace {

// Each sentence is two seconds of voice, and then half a second of pause.
constexpr std::size_t kVoiceTicks = 100;
constexpr std::size_t kSentenceTicks = 125;
constexpr std::size_t kSentenceSamples = kSentenceTicks * kTickSamples;

struct Sentences {
  explicit Sentences(std::size_t count) : samples(count * kSentenceSamples) {
    for (std::size_t tick = 0; tick < count * kSentenceTicks; ++tick) {
      const bool is_voiced = tick % kSentenceTicks < kVoiceTicks;
      ticks.push_back({.level = -20, .rise = is_voiced ? 20.0F : 0, .is_voiced = is_voiced});
    }
  }
  Utterance utterance() const { return {.samples = samples, .ticks = ticks}; }

  std::vector<float> samples;
  std::vector<VadFrame> ticks;
};

// A letter of the script stands for each sentence. It never finds one marked `?`, and finds one in
// upper case only when that is the first that it is given.
class Skipper : public Recogniser {
 public:
  explicit Skipper(std::string script) : script_(std::move(script)) {}

  Result<Recognition> recognise(const Utterance& utterance, Pass /*pass*/) override {
    ++calls;
    Recognition recognition;
    const std::size_t first = divide_up(utterance.start, kSentenceSamples);
    for (std::size_t index = first; index < script_.size(); ++index) {
      const std::uint64_t start = index * kSentenceSamples - utterance.start;
      const std::uint64_t end = start + kVoiceTicks * kTickSamples;
      const char letter = script_[index];
      if (end > utterance.samples.size()) break;
      if (letter == '?' || (letter < 'a' && index > first)) continue;
      recognition.phrases.push_back({start, end, std::string(12, letter), 1});
    }
    if (calls == 1 && misplaces_first) recognition.phrases[0].start = recognition.phrases[0].end;
    return recognition;
  }
  std::string language() const override { return "en"; }
  bool is_english_only() const override { return true; }
  Partials partials() const override { return Partials::kByStretches; }
  float low_confidence() const override { return 0; }

  std::string transcript() {
    const Sentences sound(script_.size());
    std::string letters;
    std::uint64_t end = 0;
    for (const Passage& passage : must(transcribe_fully(*this, sound.utterance()))) {
      EXPECT_GE(passage.sound.start, end);
      end = passage.sound.start + passage.sound.samples.size();
      const std::size_t voiced = passage.sound.voiced({0, passage.sound.ticks.size()}).count;
      letters.append(voiced / kVoiceTicks, passage.phrase ? passage.phrase->text[0] : '?');
      EXPECT_TRUE(!passage.phrase || voiced == kVoiceTicks) << "its sound is not that of its text";
    }
    return letters;
  }

  int calls = 0;
  bool misplaces_first = false;

 private:
  std::string script_;
};

TEST(Coverage, SkippedVoiceIsTranscribedAgainOrReported) {
  for (const char* script : {"abC", "aBc", "aBCd", "a?c", "??", "aB?dE", "aAa"}) {
    EXPECT_EQ(Skipper(script).transcript(), script);
  }
}

TEST(Coverage, WhatIsCoveredIsTranscribedOnce) {
  Skipper whole("abcdef");
  EXPECT_EQ(whole.transcript(), "abcdef");
  EXPECT_EQ(whole.calls, 1);
}

TEST(Coverage, AMisplacedGapDoublesNoWords) {
  Skipper skipper("abc");
  skipper.misplaces_first = true;
  EXPECT_EQ(skipper.transcript(), "abc");
}

TEST(Alignment, FindsASkippedSentenceThoughSomeTimesAreWrong) {
  constexpr std::size_t kCount = 6;
  constexpr std::size_t kWords = 7;
  const Sentences sound(kCount);
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): the test must be repeatable.
  for (std::size_t skipped = 0; skipped <= kCount; ++skipped) {
    Alignment alignment(sound.utterance());
    for (std::size_t word = 0; word < kCount * kWords; ++word) {
      if (word / kWords == skipped) continue;
      const std::size_t end =
          word / kWords * kSentenceTicks + (word % kWords + 1) * kVoiceTicks / kWords;
      std::vector<float> logits(1501);
      logits[random() % 5 == 0 ? random() % logits.size() : end] = 10;
      alignment.add(" word", logits);
      if (word % kWords == kWords - 1) alignment.add(".", logits);
    }
    const std::vector<Skip> skips = alignment.skips();
    ASSERT_EQ(skips.size(), skipped < kCount ? 1U : 0U) << skipped;
    if (skips.empty()) continue;
    EXPECT_EQ(skips[0].tokens_before, skipped * (kWords + 1));
    const Utterance::Voiced voiced = sound.utterance().voiced(skips[0].ticks);
    EXPECT_EQ(voiced.bounds.first, skipped * kSentenceTicks);
    EXPECT_EQ(voiced.count, kVoiceTicks);
  }
}

}  // namespace
}  // namespace sedum::speech
