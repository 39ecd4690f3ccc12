#include "media/voice.h"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "media/resampler.h"
#include "media/synthetic_speech.h"
#include "nn/audio_config.h"
#include "speech/whisper_rules.h"
#include "support/must.h"

namespace sedum {
namespace {

constexpr VoiceDetector::Rules kRules{.pause = 50, .margin = 25, .longest = 500};

std::vector<Utterance> utterances_in(std::span<const float> sound, std::size_t chunk) {
  VoiceDetector detector(kRules);
  for (; !sound.empty(); sound = sound.subspan(std::min(chunk, sound.size())))
    detector.add(sound.first(std::min(chunk, sound.size())));
  detector.end();
  std::vector<Utterance> found;
  while (std::optional<Utterance> next = detector.take()) found.push_back(*std::move(next));
  return found;
}

TEST(VoiceDetector, KeepsAllSpeechOnItsOwnClockHoweverItArrives) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): the test must be repeatable.
  const std::vector<float> speech = synthetic_speech(25 * kSampleRate);
  for (int round = 0; round < 6; ++round) {
    std::vector<float> sound;
    for (int part = 0; part < 3; ++part) {
      sound.resize(sound.size() + random() % (5 * kSampleRate));
      sound.insert(sound.end(), speech.data(),
                   speech.data() + kSampleRate + random() % (24 * kSampleRate));
    }
    const std::vector<Utterance> found = utterances_in(sound, 1 + random() % 9000);
    ASSERT_EQ(found.size(), utterances_in(sound, sound.size()).size());
    std::size_t end = 0;
    for (const Utterance& utterance : found) {
      ASSERT_GE(utterance.start, end);
      ASSERT_LE(utterance.samples.size(), kRules.longest * kTickSamples);
      ASSERT_TRUE(std::ranges::equal(
          utterance.samples, std::span(sound).subspan(utterance.start, utterance.samples.size())));
      end = utterance.start + utterance.samples.size();
      std::fill_n(&sound[utterance.start], utterance.samples.size(), 0.0F);
    }
    EXPECT_LT(std::ranges::max(sound), 0.01) << "speech was left out";
  }
}

TEST(VoiceDetector, PassesNoSteadySound) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): the test must be repeatable.
  std::normal_distribution<float> noise;
  const std::vector<std::function<float(float)>> sounds{
      [](float /*time*/) { return 0; },
      [&](float /*time*/) { return 0.1F * noise(random); },
      [&](float time) { return (time < 4 ? 0.001F : 0.05F) * noise(random); },
      [](float time) { return 0.3F * std::sin(2764.6F * time); },
      [](float time) { return 0.3F * std::sin(377 * time) + 0.2F * std::sin(1131 * time); },
      [](float time) { return time == 5 ? 1 : 0; }};
  for (std::size_t kind = 0; kind < sounds.size(); ++kind) {
    std::vector<float> sound(12 * kSampleRate);
    for (std::size_t index = 0; index < sound.size(); ++index)
      sound[index] = sounds[kind](static_cast<float>(index) / kSampleRate);
    EXPECT_EQ(utterances_in(sound, 1000).size(), 0U) << kind;
  }
}

std::size_t voiced_ticks(std::span<const float> sound) {
  std::size_t count = 0;
  for (const Utterance& utterance : utterances_in(sound, 1000))
    count += utterance.voiced({0, utterance.ticks.size()}).count;
  return count;
}

double power_of(std::span<const float> sound) {
  return std::inner_product(sound.begin(), sound.end(), sound.begin(), 0.0) /
         static_cast<double>(sound.size());
}

TEST(VoiceDetector, FindsTheSameVoiceAtAnyLevelAndUnderHum) {
  const std::vector<float> speech = synthetic_speech(9 * kSampleRate);
  const std::size_t plain = voiced_ticks(speech);
  ASSERT_GT(plain, 5 * kTicksInSecond);
  for (const auto& [gain, hum_hertz] : {std::pair(0.01, 0), {1, 100}, {1, 120}, {0.01, 60}}) {
    std::vector<float> sound = speech;
    const double height = 10 * std::sqrt(2 * power_of(speech));  // 20 dB above the voice.
    for (std::size_t index = 0; index < sound.size(); ++index) {
      const double cycles = static_cast<double>(hum_hertz * index) / kSampleRate;
      sound[index] = static_cast<float>(
          gain * (sound[index] + height * std::sin(2 * std::numbers::pi * cycles)));
    }
    EXPECT_NEAR(voiced_ticks(sound), plain, plain / 5.0) << gain << " under " << hum_hertz << " Hz";
  }
}

TEST(Utterance, AQuietSpeakerIsBroughtUpAndALoudOneLeftAlone) {
  constexpr std::size_t kTurn = 4 * kSampleRate;
  std::vector<float> sound = synthetic_speech(kTurn);
  for (std::size_t index = 0; index < kTurn; ++index) sound.push_back(sound[index] / 16);
  const std::vector<float> normalised = utterances_in(sound, 1000).at(0).normalised();
  const auto gain_in = [&](std::size_t first) {
    return power_of(std::span(normalised).subspan(first, kTurn * 3 / 4)) /
           power_of(std::span(sound).subspan(first, kTurn * 3 / 4));
  };
  EXPECT_LT(gain_in(0), 1.5);
  EXPECT_GT(gain_in(kTurn), 10);
}

TEST(Utterance, LoudHumIsTakenOutAndTheVoiceKept) {
  const std::vector<float> speech = synthetic_speech(4 * kSampleRate + 100);
  for (const double hertz : {100.0, 180.0, 120.05}) {
    std::vector<float> sound = speech;
    const double height = 3 * std::sqrt(2 * power_of(speech));
    for (std::size_t index = 0; index < sound.size(); ++index) {
      const double cycles = hertz * static_cast<double>(index) / kSampleRate;
      sound[index] += static_cast<float>(height * std::sin(2 * std::numbers::pi * cycles));
    }
    std::vector<float> error = utterances_in(sound, 1000).at(0).normalised();
    std::ranges::transform(error, speech, error.begin(), std::minus());
    EXPECT_LT(power_of(error), power_of(speech) / 10) << hertz;
  }
}

TEST(Downmix, NoChannelCancelsAnotherAndEqualOnesAreKeptExactly) {
  const std::vector<float> speech = synthetic_speech(2 * kSampleRate);
  const auto mixed = [&](const std::vector<float>& gains) {
    std::vector<float> frames;
    for (const float sample : speech) {
      for (const float gain : gains) frames.push_back(gain * sample);
    }
    return Downmix(gains.size(), kSampleRate).mix(frames);
  };
  EXPECT_EQ(mixed({1, 1}), speech);
  for (const std::vector<float>& gains :
       {std::vector<float>{1, -1}, {0.8F, -1}, {0, 1, -1}, {1, 1, -1, -1}, {0, 1}})
    EXPECT_GT(power_of(mixed(gains)), power_of(speech) / 20) << testing::PrintToString(gains);
}

TEST(Resampler, KeepsAToneInPlaceAndTakesOutWhatWouldAlias) {
  const auto tone = [](double hertz, std::size_t index, std::size_t rate) {
    return std::sin(2 * std::numbers::pi * hertz * static_cast<double>(index) /
                    static_cast<double>(rate));
  };
  for (const std::size_t rate : {8000, 11025, 22050, 44100, 48000, 192000}) {
    Resampler resampler = must(Resampler::from({rate, 2}));
    std::vector<float> out;
    for (std::size_t index = 0; index < rate / 4; ++index) {
      const std::array frame{static_cast<float>(tone(100, index, rate)),
                             rate > 22000 ? static_cast<float>(tone(10000, index, rate)) : 0};
      must(resampler.push(frame, out));
    }
    must(resampler.finish(out));
    ASSERT_EQ(out.size(), rate / 4 * kSampleRate / rate);
    // That is as far as the tone moves in two samples.
    for (std::size_t index = 200; index + 200 < out.size(); ++index)
      ASSERT_NEAR(out[index], tone(100, index, kSampleRate) / 2, 0.04) << rate;
  }
}

TEST(WhisperRules, ALoopIsToldFromSayingAThingAgain) {
  const auto repeating = [](std::size_t period, std::size_t times) {
    std::vector<Token> text{1000, 1001};
    for (std::size_t index = 0; index < period * times; ++index)
      text.push_back(static_cast<Token>(index % period));
    return speech::looped_tokens(text);
  };
  EXPECT_EQ(repeating(2, 6), 0U);
  EXPECT_EQ(repeating(20, 3), 0U);
  EXPECT_EQ(repeating(1, 25), 24U);
  EXPECT_EQ(repeating(10, 4), 30U);
}

}  // namespace
}  // namespace sedum
