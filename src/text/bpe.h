// Byte-pair encoding of one word at a time. A heap of candidate merges keeps it O(n log n), which
// matters because a SentencePiece model sees a whole document as one word.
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
class BpeEncoder {
 public:
  // Characters never join into a token that has one of the `forbidden` Entry::flags. Some
  // vocabularies have merges that would lead from plain text to a control token.
  BpeEncoder(const tables::View& view, std::uint32_t forbidden)
      : view_(view), forbidden_(forbidden) {}

  Status encode(std::string_view word, std::vector<Token>& out);

 private:
  // A node of a doubly linked list. Past either end, the index is out of range.
  struct Symbol {
    Token token;  // tables::kNoToken once it has merged into the symbol before it.
    std::size_t previous;
    std::size_t next;
  };

  struct Candidate {
    std::uint32_t rank;
    std::size_t left;
    Token left_token;
    Token right_token;
    Token merged;

    bool operator>(const Candidate& other) const {
      return rank != other.rank ? rank > other.rank : left > other.left;
    }
  };

  void add_symbol(Token token);
  bool add_bytes(std::string_view character);
  Status add_characters(std::string_view word);
  void propose(std::size_t left);
  void merge_all();

  const tables::View& view_;
  std::uint32_t forbidden_;
  std::vector<Symbol> symbols_;
  std::vector<Candidate> heap_;
};

}  // namespace sedum
