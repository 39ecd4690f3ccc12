#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "base/result.h"

namespace sedum {

struct Utf8Character {
  enum class State { kComplete, kIncomplete, kInvalid };
  State state;
  // Bytes of the character; for the other states, of the fragment that one U+FFFD would replace.
  std::size_t size;
};

// Classifies the start of `text`, which must not be empty.
Utf8Character first_character(std::string_view text);

// Fails with the offset of the first bad byte. `what` names the text in the message.
Status check_utf8(std::string_view text, std::string_view what);

// The bytes of a run of the characters that have Unicode's White_Space property.
std::size_t leading_whitespace(std::string_view text);
std::size_t trailing_whitespace(std::string_view text);

// Without a byte-order mark, and with "\n" for every kind of line ending.
std::string with_plain_newlines(std::string_view text);

}  // namespace sedum
