#include "text/added_tokens.h"

#include <algorithm>

#include "base/utf8.h"

namespace sedum {

AddedTokens::AddedTokens(const tables::View& view, std::span<const tables::Added> sorted)
    : view_(view), sorted_(sorted) {
  for (const tables::Added& added : sorted) {
    const std::string_view text = view.string(added.text);
    if (!text.empty()) first_bytes_.set(static_cast<unsigned char>(text[0]));
  }
}

std::optional<AddedTokens::Segment> AddedTokens::match(std::string_view text, std::size_t offset,
                                                       const Filter& counts) const {
  if (!first_bytes_[static_cast<unsigned char>(text[offset])]) return std::nullopt;

  std::optional<Segment> longest;
  std::span<const tables::Added> candidates = sorted_;
  for (std::size_t depth = 0; offset + depth < text.size() && !candidates.empty(); ++depth) {
    const auto byte_at_depth = [&](const tables::Added& added) -> int {
      const std::string_view spelling = view_.string(added.text);
      return depth < spelling.size() ? static_cast<unsigned char>(spelling[depth]) : -1;
    };
    const int byte = static_cast<unsigned char>(text[offset + depth]);
    candidates = std::ranges::equal_range(candidates, byte, {}, byte_at_depth);

    // A token that ends here sorts before those that go on.
    if (!candidates.empty() && candidates.front().text.size == depth + 1) {
      const Segment found{{offset, offset + depth + 1}, candidates.front().token};
      if (view_.has(found.token) && counts(view_.flags(found.token), found.range)) longest = found;
    }
  }
  return longest;
}

std::vector<AddedTokens::Segment> AddedTokens::split(std::string_view text,
                                                     const Filter& counts) const {
  std::vector<Segment> segments;
  std::size_t done = 0;
  std::size_t whitespace_end = 0;  // Saves measuring one long run again for each token inside it.
  for (std::size_t offset = 0; offset < text.size();) {
    std::optional<Segment> found = match(text, offset, counts);
    if (!found) {
      ++offset;
      continue;
    }
    // As in `tokenizers`, the search goes on inside stripped whitespace.
    TextRange& range = found->range;
    offset = range.end;

    const std::uint32_t flags = view_.flags(found->token);
    if (flags & tables::kStripsLeft && done < range.begin) {
      range.begin -= trailing_whitespace(TextRange{done, range.begin}.of(text));
    }
    if (flags & tables::kStripsRight) {
      if (whitespace_end < offset)
        whitespace_end = offset + leading_whitespace(text.substr(offset));
      range.end = whitespace_end;
    }
    if (done < range.begin) segments.push_back({{done, range.begin}, tables::kNoToken});
    segments.push_back(*found);
    done = range.end;
  }
  if (done < text.size()) segments.push_back({{done, text.size()}, tables::kNoToken});
  return segments;
}

}  // namespace sedum
