// Drafts by prompt lookup: what followed the last time that the conversation ended as it does now.
// It costs no time or memory to speak of, and helps only where a reply copies.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "chat/drafter.h"

namespace sedum {

class LookupDrafter final : public Drafter {
 public:
  explicit LookupDrafter(std::span<const Token> prompt);

  void add(Token token) override;
  std::vector<Token> draft(const DraftRequest& request) override;

 private:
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
  // How often a match of each class of length has gone on to a further token.
  std::array<HitRate, 4> records_{{{0.8F, 4}, {1.6F, 4}, {2.6F, 4}, {3.6F, 4}}};
};

}  // namespace sedum
