// Proposes draft tokens for speculative decoding, by prompt lookup: what followed the last time
// that the conversation ended as it does now. A step reads all the weights whether it checks one
// token or several, so an accepted draft token is nearly free speed, and unlike a draft model this
// takes no memory to speak of. Draft tokens are checked against the real logits, and never change a
// reply.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "base/token.h"

namespace sedum {

class Drafter {
 public:
  explicit Drafter(std::span<const Token> prompt);

  // Appends a token of the reply, and learns from whether it would have been drafted.
  void add(Token token);
  // Up to `most` draft tokens, ending where they are too unlikely to repay their cost.
  std::vector<Token> draft(std::size_t most) const;

 private:
  // How often a match of one class of length has gone on to a further token.
  struct Record {
    float hits;
    float tries;
  };

  void index_last_pair();
  void find_match();
  static std::size_t class_of(std::size_t match_length);

  std::vector<Token> tokens_;
  // For each pair of tokens, the position after its latest occurrence; and for each position, the
  // one before it that has the same pair.
  std::unordered_map<std::uint64_t, std::uint32_t> latest_;
  std::vector<std::uint32_t> earlier_;
  std::size_t source_ = 0;        // Where the next draft token lies.
  std::size_t match_length_ = 0;  // Zero if there is no match.
  std::array<Record, 4> records_{{{0.8F, 4}, {1.6F, 4}, {2.6F, 4}, {3.6F, 4}}};
};

}  // namespace sedum
