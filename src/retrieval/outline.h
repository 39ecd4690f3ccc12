// As much of Markdown as cutting it needs: its headings, and its code, in which a # is not one.
#pragma once

#include <string_view>
#include <vector>

#include "base/text_range.h"

namespace sedum::retrieval {

// It runs to the start of the next. A heading with nothing under it but a deeper one starts that
// one's section.
struct Section {
  std::size_t start = 0;
  std::vector<std::string_view> headings;  // The outermost first.
};

struct Outline {
  std::vector<Section> sections{1};
  std::vector<TextRange> fences;  // From the start of the opening line to the end of the closing.
};

Outline outline_markdown(std::string_view text);
// The most memory that its outline can take.
std::size_t outline_bytes(std::string_view text);

inline constexpr std::string_view kSpaces = " \t\n\f\v";
std::string_view trimmed(std::string_view text);

}  // namespace sedum::retrieval
