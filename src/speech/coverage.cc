#include "speech/coverage.h"

#include <algorithm>

#include "base/ascii.h"
#include "speech/alignment.h"

namespace sedum::speech {
namespace {

using Passages = std::vector<Passage>;

constexpr int kMostRetries = 3;
constexpr std::size_t kLeastHalvedTicks = 4 * kTicksInSecond;
// Each retry is another chance to make words of noise, which come out less sure than this.
constexpr float kNoiseConfidence = 0.35F;

struct Attempt {
  int retries = kMostRetries;
  Pass pass = Pass::kFinal;
  bool drops_unsure = false;
};

std::string letters_of(const std::string& text) {
  std::string letters = lower_case(text);
  std::erase_if(letters, [](char byte) {
    return static_cast<unsigned char>(byte) < 0x80 && !is_alphanumeric(byte);
  });
  return letters;
}

// Whether the end of one text seems to be of the same sound as the start of the next.
bool overlaps(std::string_view left, std::string_view right) {
  constexpr std::size_t kLeastAtSeam = 3;
  constexpr std::size_t kLeastNearSeam =
      6;  // The same words may be spelt otherwise the second time.
  constexpr std::size_t kSlack = 20;
  const std::size_t shorter = std::min(left.size(), right.size());
  if (shorter < kLeastAtSeam) return false;
  for (std::size_t size = kLeastAtSeam; size <= shorter; ++size) {
    if (left.ends_with(right.substr(0, size))) return true;
  }
  left.remove_prefix(left.size() - std::min(left.size(), shorter + kSlack));
  right = right.substr(0, shorter + kSlack);
  const std::size_t size = std::min(shorter, kLeastNearSeam);
  for (std::size_t first = 0; first + size <= right.size(); ++first) {
    if (left.find(right.substr(first, size)) != std::string_view::npos) return true;
  }
  return false;
}

std::string letters_in(const Passages& passages) {
  std::string letters;
  for (const Passage& passage : passages) {
    if (passage.phrase) letters += letters_of(passage.phrase->text);
  }
  return letters;
}

void append(Passages& passages, const Passages& more) {
  passages.insert(passages.end(), more.begin(), more.end());
}

Ticks ticks_of(const Phrase& phrase) {
  return {saturated_size(phrase.start / kTickSamples), divide_up(phrase.end, kTickSamples)};
}

Passage passage_of(const Utterance& utterance, Ticks sound, Phrase phrase, std::string language) {
  if (phrase.words.empty()) {
    const Ticks voiced = utterance.voiced(ticks_of(phrase)).bounds;
    phrase.start = std::max<std::uint64_t>(phrase.start, voiced.first * kTickSamples);
    phrase.end = std::min<std::uint64_t>(phrase.end, voiced.end * kTickSamples);
  } else {
    phrase.start = phrase.words.front().start;
    phrase.end = phrase.words.back().end;
  }
  phrase.start += utterance.start;
  phrase.end += utterance.start;
  for (Word& word : phrase.words) {
    word.start += utterance.start;
    word.end += utterance.start;
  }
  return {utterance.part(sound), std::move(phrase), std::move(language)};
}

Passages untranscribed(const Utterance& utterance) {
  const Utterance::Voiced voiced = utterance.voiced({0, utterance.ticks.size()});
  if (voiced.count < kLeastSkippedTicks) return {};
  return {{.sound = utterance.part(voiced.bounds)}};
}

// Stretches tile an utterance. They have text and lack it by turns.
struct Stretch {
  Ticks ticks;
  bool is_gap = false;
  Passages passages;
};

std::vector<Stretch> stretches_of(const Utterance& utterance, const std::vector<Phrase>& phrases,
                                  const std::string& language) {
  const std::size_t size = utterance.ticks.size();
  const auto space_before = [&](std::size_t index) -> Ticks {
    const std::size_t first = index == 0 ? 0 : ticks_of(phrases[index - 1]).end;
    const std::size_t end = index == phrases.size() ? size : ticks_of(phrases[index]).first;
    return {first, std::max(first, end)};
  };
  std::vector<Stretch> stretches;
  std::size_t covered = 0;
  for (std::size_t index = 0; index <= phrases.size(); ++index) {
    const Ticks space = space_before(index);
    const bool is_gap = utterance.voiced(space).count >= kLeastSkippedTicks;
    if (index > 0) {
      const std::size_t middle = index == phrases.size() ? size : (space.first + space.end) / 2;
      const Ticks sound{covered, std::max(covered, is_gap ? space.first : middle)};
      if (stretches.empty() || stretches.back().is_gap) stretches.push_back({sound});
      stretches.back().passages.push_back(
          passage_of(utterance, sound, phrases[index - 1], language));
      stretches.back().ticks.end = covered = sound.end;
    }
    if (!is_gap) continue;
    stretches.push_back({.ticks = space, .is_gap = true});
    covered = space.end;
  }
  return stretches;
}

Result<Passages> cover(Recogniser& recogniser, const Utterance& utterance, Attempt attempt);

Result<Passages> cover_split(Recogniser& recogniser, const Utterance& utterance, std::size_t tick,
                             Attempt attempt) {
  SEDUM_ASSIGN(Passages passages, cover(recogniser, utterance.part({0, tick}), attempt));
  SEDUM_ASSIGN(const Passages rest,
               cover(recogniser, utterance.part({tick, utterance.ticks.size()}), attempt));
  append(passages, rest);
  return passages;
}

Result<Passages> cover_halves(Recogniser& recogniser, const Utterance& utterance, Attempt attempt) {
  const std::size_t size = utterance.ticks.size();
  return cover_split(recogniser, utterance, utterance.quietest({size / 4, size * 3 / 4}), attempt);
}

// The middle of the longest pause between two voices, if it is long enough for a change of speaker.
std::optional<std::size_t> longest_pause(const Utterance& utterance) {
  constexpr std::size_t kLeastPauseTicks = kTicksInSecond * 4 / 5;
  const Ticks voice = utterance.voiced({0, utterance.ticks.size()}).bounds;
  Ticks longest{0, 0};
  for (std::size_t first = voice.first, tick = first; tick < voice.end; ++tick) {
    if (utterance.voiced({tick, tick + 1}).count == 0) continue;
    if (tick - first > longest.end - longest.first) longest = {first, tick};
    first = tick + 1;
  }
  if (longest.end - longest.first < kLeastPauseTicks) return std::nullopt;
  return (longest.first + longest.end) / 2;
}

Result<Passages> fill_gaps(Recogniser& recogniser, const Utterance& utterance,
                           std::vector<Stretch> stretches, Attempt attempt) {
  const int retries = attempt.retries - 1;
  for (Stretch& stretch : stretches) {
    if (!stretch.is_gap) continue;
    const Utterance gap = utterance.part(stretch.ticks);
    SEDUM_ASSIGN(stretch.passages,
                 retries < 0
                     ? Result<Passages>(untranscribed(gap))
                     : cover(recogniser, gap,
                             {.retries = retries, .pass = Pass::kGap, .drops_unsure = true}));
  }

  // If a gap's text repeats its neighbour's, the gap was misplaced or the words were said twice.
  // The text cannot tell which, so the neighbour is transcribed again from its own sound alone.
  Passages passages;
  attempt.retries = retries;
  for (std::size_t index = 0; index < stretches.size(); ++index) {
    const auto letters_at = [&](std::size_t place) {
      return place < stretches.size() ? letters_in(stretches[place].passages) : "";
    };
    Stretch& stretch = stretches[index];
    if (!stretch.is_gap && ((index > 0 && overlaps(letters_at(index - 1), letters_at(index))) ||
                            overlaps(letters_at(index), letters_at(index + 1)))) {
      SEDUM_ASSIGN(stretch.passages, cover(recogniser, utterance.part(stretch.ticks), attempt));
    }
    append(passages, stretch.passages);
  }
  return passages;
}

Result<Passages> cover(Recogniser& recogniser, const Utterance& utterance, Attempt attempt) {
  if (!utterance.may_be_speech()) return Passages();
  SEDUM_ASSIGN(Recognition recognition, recogniser.recognise(utterance, attempt.pass));
  const std::size_t size = utterance.ticks.size();
  const std::size_t voiced = utterance.voiced({0, size}).count;
  const bool may_halve = attempt.retries > 1 && size >= kLeastHalvedTicks;
  const Attempt halves{.retries = attempt.retries - 1, .pass = attempt.pass, .drops_unsure = true};
  if (recognition.is_looping && may_halve) return cover_halves(recogniser, utterance, halves);
  // Whisper may translate the other language instead of skipping it, which leaves no gap to find.
  // It is then unsure of its words, as it is not when the second language is only an accent.
  const bool has_unsure_phrase = std::ranges::any_of(
      recognition.phrases,
      [&](const Phrase& phrase) { return phrase.confidence < recogniser.low_confidence(); });
  if (recognition.may_mix_languages && has_unsure_phrase && attempt.retries == kMostRetries) {
    if (const std::optional<std::size_t> pause = longest_pause(utterance))
      return cover_split(recogniser, utterance, *pause,
                         {.retries = attempt.retries - 1, .pass = attempt.pass});
  }

  const auto is_noise = [&](const Phrase& phrase) {
    return attempt.drops_unsure && phrase.confidence < kNoiseConfidence;
  };
  // An unsure word or two is dropped only later, since it shows where to start again.
  std::erase_if(recognition.phrases, [&](const Phrase& phrase) {
    return is_noise(phrase) && utterance.voiced(ticks_of(phrase)).count >= kLeastSkippedTicks;
  });
  if (recognition.phrases.empty()) {
    // Speech can be lost in a window that is mostly music, but a second split seldom finds any.
    if (!may_halve || voiced < kLeastHalvedTicks) return untranscribed(utterance);
    return cover_halves(recogniser, utterance,
                        {.retries = 1, .pass = Pass::kGap, .drops_unsure = true});
  }

  std::vector<Stretch> stretches =
      stretches_of(utterance, recognition.phrases, recogniser.language());
  for (Stretch& stretch : stretches)
    std::erase_if(stretch.passages,
                  [&](const Passage& passage) { return is_noise(*passage.phrase); });
  // A gap that is all of the voice, or most of a retry and starts as that did, would fail again.
  const bool is_stalled = std::ranges::any_of(stretches, [&](const Stretch& stretch) {
    const std::size_t missed = stretch.is_gap ? utterance.voiced(stretch.ticks).count : 0;
    return missed == voiced ||
           (attempt.retries < kMostRetries && stretch.ticks.first == 0 && 4 * missed > 3 * voiced);
  });
  if (is_stalled && may_halve) return cover_halves(recogniser, utterance, halves);
  return fill_gaps(recogniser, utterance, std::move(stretches), attempt);
}

}  // namespace

Result<std::vector<Passage>> transcribe_fully(Recogniser& recogniser, const Utterance& utterance) {
  return cover(recogniser, utterance, {});
}

}  // namespace sedum::speech
