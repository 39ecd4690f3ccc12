#include "speech/partial.h"

#include <gtest/gtest.h>

#include "media/synthetic_speech.h"
#include "media/voice.h"
#include "support/must.h"

namespace sedum::speech {
namespace {

// Writes a letter for each tick that it is given.
class TickCounter : public Recogniser {
 public:
  Result<Recognition> recognise(const Utterance& utterance, Pass pass) override {
    const std::span samples = utterance.samples;
    longest = std::max(longest, samples.size());
    last_pass = pass;
    return Recognition{{{.text = std::string(samples.size() / kTickSamples, 'a')}}};
  }
  std::string language() const override { return "en"; }
  bool is_english_only() const override { return true; }
  Partials partials() const override { return Partials::kByStretches; }
  float low_confidence() const override { return 0; }

  std::size_t longest = 0;
  Pass last_pass = Pass::kFinal;
};

// Writes each letter as a word, with its times.
class TimedTickCounter : public TickCounter {
 public:
  Result<Recognition> recognise(const Utterance& utterance, Pass pass) override {
    Recognition recognition = must(TickCounter::recognise(utterance, pass));
    Phrase& phrase = recognition.phrases[0];
    for (std::size_t tick = 0; tick < phrase.text.size(); ++tick)
      phrase.words.push_back({tick * kTickSamples, (tick + 1) * kTickSamples, "a"});
    return recognition;
  }
  Partials partials() const override { return Partials::kByWords; }
};

// Two long utterances, whose every partial text must account for all their sound once.
void listen(Partial partial, TickCounter& counter) {
  constexpr std::size_t kChunk = 16 * kTickSamples;
  std::vector<float> sound = synthetic_speech(28 * kSampleRate);
  sound.resize(96 * kChunk);
  VoiceDetector detector({.pause = 50, .margin = 25, .longest = 1500});
  for (std::size_t chunk = 0; chunk < 2 * sound.size(); chunk += kChunk) {
    detector.add(std::span(sound).subspan(chunk % sound.size(), kChunk));
    const Utterance current = detector.current();
    if (!detector.is_in_utterance() || !partial.is_due(current, counter)) continue;
    ASSERT_EQ(must(partial.update(current, counter)).size(), current.ticks.size());
  }
}

TEST(Partial, AQuickDeviceTranscribesTheWholeUtterance) {
  TickCounter counter;
  listen(Partial(std::chrono::hours(1)), counter);
  EXPECT_GE(counter.longest, 28 * kSampleRate);
  EXPECT_EQ(counter.last_pass, Pass::kPartial);
}

TEST(Partial, ASlowDeviceTranscribesAShortStretchAndLosesNoSound) {
  TickCounter counter;
  listen(Partial(std::chrono::hours(0)), counter);
  EXPECT_LE(counter.longest, 12 * kSampleRate);
  EXPECT_EQ(counter.last_pass, Pass::kFastPartial);
}

TEST(Partial, WordsWithTimesAreNeitherLostNorDoubledAtACut) {
  TimedTickCounter quick;
  listen(Partial(std::chrono::hours(1)), quick);
  EXPECT_LE(quick.longest, 6 * kSampleRate);
  TimedTickCounter slow;
  listen(Partial(std::chrono::hours(0)), slow);
  EXPECT_LE(slow.longest, 4 * kSampleRate);
}

}  // namespace
}  // namespace sedum::speech
