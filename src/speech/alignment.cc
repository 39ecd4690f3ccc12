#include "speech/alignment.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/bytes.h"

namespace sedum::speech {
namespace {

constexpr std::size_t kStepTicks = 5;
constexpr float kLeastSkippedSteps = static_cast<float>(kLeastSkippedTicks) / kStepTicks;

// Costs are negative log-probabilities. They were fitted on LibriSpeech with whisper-base, to find
// a dropped sentence of five words while raising few false alarms, each of which costs time.
constexpr std::array kTimeSpread{1.0F, 1.0F, 0.6F, 0.3F};  // By distance in steps.
constexpr float kLeastChance = 0.02F;                      // Many words' times are just wrong.
constexpr float kSkipCost = 3;
constexpr float kMidClauseSkipCost = 7;
constexpr float kDistrustedStartSkipCost = -6;
// In steps. Read speech takes about 0.55 for a byte. Past the slowest, text is probably missing.
constexpr float kSlowestByte = 0.72F;
constexpr float kDurationSpread = 0.25F;
constexpr float kLeastDurationSpread = 0.6F;
constexpr float kDigitLength = 4;

// A skip's edges move to a pause, and rather outwards: a word that is transcribed twice is noticed.
constexpr std::size_t kOutwardTicks = kTicksInSecond;
constexpr std::size_t kInwardTicks = kTicksInSecond / 3;

float spoken_length(std::string_view text) {
  float length = 0;
  for (const unsigned char byte : text) {
    if (byte >= '0' && byte <= '9') length += kDigitLength;
    if (byte >= 0x80 || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z')) length += 1;
  }
  return length;
}

// In the scripts that have no spaces, a character takes three bytes, and any may start a word.
bool starts_word(std::string_view text) {
  return text.starts_with(' ') || static_cast<unsigned char>(text[0]) >= 0xE0;
}

// Takes the least cost of being at each step on by one word. Gives the step that each came from.
std::vector<std::size_t> advance(std::vector<float>& totals, float duration, float skip_cost) {
  const float spread = kDurationSpread * duration + kLeastDurationSpread;
  std::vector<float> moves(totals.size());
  for (std::size_t steps = 0; steps < moves.size(); ++steps) {
    const float excess = static_cast<float>(steps) - duration;
    moves[steps] = excess * excess / (2 * spread * spread);
    if (excess >= kLeastSkippedSteps) moves[steps] = std::min(moves[steps], skip_cost);
  }
  std::vector<std::size_t> origins(totals.size());
  for (std::size_t to = totals.size(); to-- > 0;) {
    float least = INFINITY;
    for (std::size_t from = 0; from <= to; ++from) {
      if (totals[from] + moves[to - from] >= least) continue;
      least = totals[from] + moves[to - from];
      origins[to] = from;
    }
    totals[to] = least;
  }
  return origins;
}

}  // namespace

Alignment::Alignment(Utterance utterance) : utterance_(std::move(utterance)), steps_{0} {
  std::size_t voiced = 0;
  for (const VadFrame& tick : utterance_.ticks) {
    voiced += tick.is_voiced ? 1 : 0;
    steps_.push_back(voiced / kStepTicks);
  }
}

std::vector<float> Alignment::costs_of(std::span<const float> time_logits) const {
  std::vector<float> chances(steps_.back() + 1);
  const float greatest = std::ranges::max(time_logits);
  float total = 0;
  for (std::size_t tick = 0; tick < time_logits.size(); ++tick) {
    const float chance = std::exp(time_logits[tick] - greatest);
    chances[steps_[std::min(tick, steps_.size() - 1)]] += chance;
    total += chance;
  }
  std::vector<float> costs(chances.size());
  for (std::size_t step = 0; step < costs.size(); ++step) {
    float near = chances[step];
    for (std::size_t distance = 1; distance < kTimeSpread.size(); ++distance) {
      if (step >= distance) near += kTimeSpread[distance] * chances[step - distance];
      if (step + distance < costs.size()) near += kTimeSpread[distance] * chances[step + distance];
    }
    costs[step] = -std::log(near / total + kLeastChance);
  }
  return costs;
}

void Alignment::add(std::string_view text, std::span<const float> time_logits) {
  const std::size_t token = tokens_++;
  const float length = spoken_length(text);
  if (words_.empty() || (!text.empty() && starts_word(text)))
    words_.push_back({token, 1, false, std::vector<float>(steps_.back() + 1)});
  Word& word = words_.back();
  word.length += length;
  word.ends_clause = length == 0;
  // The time after punctuation may be that of the next word.
  if (length > 0) word.costs = costs_of(time_logits);
}

Ticks Alignment::widened(std::size_t first_step, std::size_t end_step) const {
  const std::size_t size = utterance_.ticks.size();
  const auto tick_at = [&](std::size_t step) -> std::size_t {
    return std::ranges::lower_bound(steps_, step) - steps_.begin();
  };
  // It never takes in all the voice before it. Whisper often stops after a stray opening word, and
  // would do so again.
  const std::size_t from = std::max(std::max(tick_at(first_step), kOutwardTicks) - kOutwardTicks,
                                    std::min(tick_at(divide_up(first_step, 2)), size - 1));
  const std::size_t end = tick_at(end_step);
  return {utterance_.quietest({from, std::min(from + kOutwardTicks + kInwardTicks, size)}),
          utterance_.quietest(
              {std::max(end, kInwardTicks) - kInwardTicks, std::min(end + kOutwardTicks, size)})};
}

std::vector<Skip> Alignment::skips() const {
  if (words_.empty()) return {};
  float length = 0;
  for (const Word& word : words_) length += word.length;
  const float rate = std::min(static_cast<float>(steps_.back()) / length, kSlowestByte);
  // The end of the text counts as one more word, which takes no time.
  const auto duration_of = [&](std::size_t index) {
    return index < words_.size() ? words_[index].length * rate : 0;
  };

  std::vector<float> totals(steps_.back() + 1, INFINITY);
  totals[0] = 0;
  std::vector<std::vector<std::size_t>> origins;
  for (std::size_t index = 0; index <= words_.size(); ++index) {
    const bool is_end = index == words_.size();
    const bool is_break = index == 0 || is_end || words_[index - 1].ends_clause;
    float skip_cost = is_break ? kSkipCost : kMidClauseSkipCost;
    if (index == 0 && distrusts_start_) skip_cost = kDistrustedStartSkipCost;
    origins.push_back(advance(totals, duration_of(index), skip_cost));
    for (std::size_t step = 0; !is_end && step < totals.size(); ++step)
      totals[step] += words_[index].costs[step];
  }

  std::vector<Skip> found;
  std::size_t step = steps_.back();
  for (std::size_t index = origins.size(); index-- > 0; step = origins[index][step]) {
    const std::size_t from = origins[index][step];
    const float excess = static_cast<float>(step - from) - duration_of(index);
    if (excess < kLeastSkippedSteps) continue;
    const bool is_end = index == words_.size();
    Ticks ticks = widened(from, from + static_cast<std::size_t>(excess));
    if (index == 0) ticks.first = 0;
    if (is_end) ticks.end = utterance_.ticks.size();
    if (!found.empty()) ticks.end = std::min(ticks.end, found.back().ticks.first);
    ticks.first = std::min(ticks.first, ticks.end);
    found.push_back({is_end ? tokens_ : words_[index].first_token, ticks});
  }
  std::ranges::reverse(found);
  return found;
}

}  // namespace sedum::speech
