// The structure of a Markdown document that the chunker needs: its sections, whose headings go with
// every passage under them, and its fenced code, which should not be cut. pulldown-cmark does the
// parsing, in foreign/src/markdown.rs.
#pragma once

#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text_range.h"

namespace sedum::retrieval {

// A section runs to the start of the next. A heading that is followed directly by a deeper one has
// no section of its own, and starts the deeper one's.
struct Section {
  std::size_t start = 0;
  std::vector<std::string_view> headings;  // As they are written, the outermost first.
};

struct Outline {
  std::vector<Section> sections{1};
  std::vector<TextRange> fences;  // From the start of the opening line to the end of the closing.
};

// Reserves the parser's memory while it runs. The caller reserves max_outline_bytes for the result.
Result<Outline> outline_markdown(std::string_view text);
std::size_t max_outline_bytes(std::string_view text);

inline constexpr std::string_view kSpaces = " \t\n\f\v";
std::string_view trimmed(std::string_view text);

}  // namespace sedum::retrieval
