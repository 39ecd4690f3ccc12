// The app's own words, such as contacts and products, which a search is to favour.
//
// They are matched by their letters, so that any tokens which spell one will do. A model seldom
// splits a word that it has never seen as its tokenizer would.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text/tokenizer.h"

namespace sedum::speech {

class WordList {
 public:
  // The listed words that begin as the present word of a text does.
  struct Match {
    std::size_t first = 0;
    std::size_t end = 0;
    std::size_t letters = 0;  // Bytes of the present word, while any match.

    bool is_open() const { return first < end; }
    bool is_begun() const { return is_open() && letters > 0; }
    bool operator==(const Match&) const = default;
  };

  // What one more piece of text did.
  struct Progress {
    Match match;
    std::optional<float> bonus;  // If it ended a listed word.
    bool has_strayed = false;    // The word before it proved not to be a listed one.
  };

  // It takes the words of any text, such as a list or a sentence.
  WordList(std::string_view text, const Tokenizer& tokenizer);

  bool empty() const { return words_.empty(); }
  Match start() const { return {0, words_.size()}; }
  Progress follow(Match match, std::string_view piece) const;
  // How much less likely than its greedy rival a word may be, as a log-probability.
  float bonus_for(std::size_t letters) const;
  float most_bonus() const;

 private:
  Match narrowed(const Match& match, char letter) const;

  std::vector<std::string> words_;  // Sorted.
  float rarity_ = 0;
};

}  // namespace sedum::speech
