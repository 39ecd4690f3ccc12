// A text with its escapes undone, so that one rule finds a secret however it was written: in a URL,
// in HTML, inside JSON strings, or with another script's digits. A pattern for each spelling would
// miss their combinations.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/text_range.h"

namespace sedum::router {

struct CodePoint {
  char32_t value;  // U+FFFD for bytes that are not UTF-8.
  std::size_t size;
};

// `text` is not empty.
CodePoint first_code_point(std::string_view text);
CodePoint last_code_point(std::string_view text);

class PlainText {
 public:
  // The most memory that it takes for each byte of the source.
  static constexpr std::size_t kBytesPerByte = 12;

  // `source` is shorter than 4 GiB.
  explicit PlainText(std::string_view source);

  // Digits, spaces and dashes are ASCII. An escaped quote keeps its backslashes, which tell the end
  // of a string from a quote inside it. Percent escapes may have made invalid UTF-8.
  std::string_view text() const { return text_; }
  TextRange source_of(TextRange range) const;

 private:
  // Where an escape ends, after a round and before it.
  struct Anchor {
    std::uint32_t decoded;
    std::uint32_t source;
  };

  bool decode_once();

  std::string text_;
  std::vector<std::vector<Anchor>> rounds_;
};

}  // namespace sedum::router
