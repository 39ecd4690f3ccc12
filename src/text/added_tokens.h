// Finds added tokens in text. Their sorted table serves as a trie, so that opening builds nothing
// even for the thousands that Gemma has.
#pragma once

#include <bitset>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/text_range.h"
#include "base/token.h"
#include "text/tables.h"

namespace sedum {

class AddedTokens {
 public:
  // Decides whether a token with these Entry::flags may match at `range`.
  using Filter = std::function<bool(std::uint32_t flags, TextRange range)>;

  struct Segment {
    TextRange range;
    Token token;  // tables::kNoToken for the text between added tokens.
  };

  // `view` must outlive this.
  AddedTokens(const tables::View& view, std::span<const tables::Added> sorted);

  bool empty() const { return sorted_.empty(); }

  // The longest token that starts at `offset`.
  std::optional<Segment> match(std::string_view text, std::size_t offset,
                               const Filter& counts) const;

  // Cuts at the leftmost, longest tokens, which take the whitespace that they strip with them.
  std::vector<Segment> split(std::string_view text, const Filter& counts) const;

 private:
  const tables::View& view_;
  std::span<const tables::Added> sorted_;
  std::bitset<256> first_bytes_;
};

}  // namespace sedum
