// SentencePiece's Unigram model: a Viterbi search for the tokens with the highest total score.
// Candidates are looked up by spelling, in the table that every model has. A trie would save some
// look-ups, but take several megabytes for XLM-R's vocabulary.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/token.h"
#include "text/tables.h"

namespace sedum {

// Holds the scratch of one call to encode, so each thread needs its own.
class UnigramEncoder {
 public:
  // No token is used that has one of the `forbidden` Entry::flags.
  UnigramEncoder(const tables::View& view, std::uint32_t forbidden)
      : view_(view), forbidden_(forbidden) {}

  Status encode(std::string_view word, std::vector<Token>& out);

 private:
  // The best way to spell the word up to some byte.
  struct Path {
    double score = 0;
    std::uint32_t last_size = 0;  // In bytes, of its last token. Zero until there is a way.
    Token last = tables::kNoToken;
  };

  void find_paths(std::string_view word);
  Status add_unknown_backwards(std::string_view text, std::vector<Token>& out) const;

  const tables::View& view_;
  std::uint32_t forbidden_;
  std::vector<Path> paths_;
};

}  // namespace sedum
