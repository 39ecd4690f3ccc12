// Finds out that a text has too many tokens without tokenizing all of it. Tokenizing takes up to
// 200 times a text's size, so a 10 MB prompt would cost gigabytes only to be refused, or to be cut
// to its first 512 tokens.
//
// Cutting a text changes only the last few tokens before the cut. So a prefix that has clearly more
// tokens than the limit settles the matter, and its first tokens are those of the whole.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "base/result.h"
#include "text/tokenizer.h"

namespace sedum {

// No real text comes near this. One that passes it is taken to be too long, whatever its tokens.
inline constexpr std::size_t kMaxBytesPerToken = 256;

struct LongText {
  std::size_t start_bytes;       // A prefix of this size, in whole characters, is already too long.
  std::size_t estimated_tokens;  // Extrapolated from that prefix. It exceeds the limit.
};

// The text is the concatenation of `parts`. Returns nothing if the text may have no more than
// `limit` tokens, or is short enough to be tokenized whole for an exact count.
Result<std::optional<LongText>> find_too_long(std::span<const std::string_view> parts,
                                              std::size_t limit, const Tokenizer& tokenizer);

}  // namespace sedum
