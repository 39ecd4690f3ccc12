// Cuts a document into passages that each fit an embedding model. Each cut is at the most natural
// boundary that is near enough: a paragraph, else a sentence, a line, a clause or a word.
// Overlapping windows were rejected, because two results would then say the same thing. Instead,
// each passage is given its context by the Markdown headings above it.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "retrieval/documents.h"

namespace sedum::retrieval {

struct Passage {
  std::string text;     // A stretch of the document, as it is.
  std::string heading;  // Such as "Setup > Linux".
  std::int64_t first_line = 0;
  std::int64_t last_line = 0;

  // What is embedded, and searched for keywords.
  std::string with_heading() const { return heading.empty() ? text : heading + "\n\n" + text; }
};

struct TokenRoom {
  std::size_t tokens = 0;  // The most that a passage may have, with its heading.
  std::function<Result<std::size_t>(std::string_view)> count;
};

// Sees each passage, and says whether to keep it.
using AdmitPassage = std::function<bool(const Passage&)>;

// `text` must come from clean_document. All of it but white space ends up in some passage.
Result<std::vector<Passage>> cut_into_passages(std::string_view text, Format format,
                                               const TokenRoom& room,
                                               const AdmitPassage& admit = {});

}  // namespace sedum::retrieval
