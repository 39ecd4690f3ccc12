#include "speech/word_list.h"

#include <algorithm>
#include <cmath>

#include "base/ascii.h"

namespace sedum::speech {
namespace {

// A longer word takes more unlikely tokens to spell, and is less like any other.
constexpr float kBonusForLetter = 3;
constexpr std::size_t kFreeLetters = 2;
constexpr std::size_t kMostLetters = 9;
// In a list that is longer than this, each word is the less likely to be said.
constexpr float kShortList = 50;
constexpr float kRarityWeight = 2.5F;

bool is_letter(char byte) {
  return is_alphanumeric(byte) || static_cast<unsigned char>(byte) >= 0x80;
}

// Apostrophes and hyphens stay inside words.
std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words(1);
  for (std::size_t index = 0; index < text.size(); ++index) {
    const char byte = text[index];
    const bool joins = (byte == '\'' || byte == '-') && !words.back().empty() &&
                       index + 1 < text.size() && is_letter(text[index + 1]);
    if (is_letter(byte) || joins) {
      words.back() += byte;
    } else if (!words.back().empty()) {
      words.emplace_back();
    }
  }
  return words;
}

}  // namespace

float WordList::bonus_for(std::size_t letters) const {
  const auto counted = std::clamp(letters, kFreeLetters, kMostLetters) - kFreeLetters;
  return std::max(kBonusForLetter * static_cast<float>(counted) - rarity_, 0.0F);
}

float WordList::most_bonus() const { return bonus_for(kMostLetters); }

WordList::WordList(std::string_view text, const Tokenizer& tokenizer) {
  const bool has_capitals = tokenizer.find("T").has_value();
  for (std::string& word : words_of(text)) {
    if (!has_capitals) word = lower_case(word);
    // A word that is a token by itself is a common one, which needs no help.
    if (word.size() <= kFreeLetters || tokenizer.find("▁" + lower_case(word))) continue;
    words_.push_back(word);
    if (!has_capitals || word != lower_case(word) || word[0] < 'a' || word[0] > 'z') continue;
    word[0] = static_cast<char>(word[0] - 'a' + 'A');  // It may begin a sentence.
    words_.push_back(word);
  }
  std::ranges::sort(words_);
  words_.erase(std::ranges::unique(words_).begin(), words_.end());
  rarity_ =
      kRarityWeight * std::log(std::max(static_cast<float>(words_.size()) / kShortList, 1.0F));
}

WordList::Match WordList::narrowed(const Match& match, char letter) const {
  const auto next_byte = [&](const std::string& word) {
    return word.size() > match.letters ? static_cast<unsigned char>(word[match.letters]) : -1;
  };
  const auto found =
      std::ranges::equal_range(std::span(words_).subspan(match.first, match.end - match.first),
                               int{static_cast<unsigned char>(letter)}, {}, next_byte);
  if (found.empty()) return {};
  const auto first = static_cast<std::size_t>(&found.front() - words_.data());
  return {first, first + found.size(), match.letters + 1};
}

WordList::Progress WordList::follow(Match match, std::string_view piece) const {
  Progress progress;
  bool is_first_word = true;
  for (const char byte : piece) {
    const Match next = narrowed(match, byte);
    if (next.is_open() || is_letter(byte)) {
      progress.has_strayed |= is_first_word && !next.is_open();
      match = next;
      continue;
    }
    const bool is_listed = match.is_open() && words_[match.first].size() == match.letters;
    if (is_listed) progress.bonus = bonus_for(match.letters);
    progress.has_strayed |= is_first_word && !is_listed;
    is_first_word = false;
    match = start();
  }
  progress.match = match;
  return progress;
}

}  // namespace sedum::speech
