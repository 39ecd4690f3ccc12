// Names, URLs and headers are ASCII, so these ignore the app's locale, as <cctype> would not.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

namespace sedum {

inline std::string lower_case(std::string_view text) {
  std::string lowered(text);
  for (char& letter : lowered) {
    if (letter >= 'A' && letter <= 'Z') letter += 'a' - 'A';
  }
  return lowered;
}

inline bool is_alphanumeric(char letter) {
  return (letter >= '0' && letter <= '9') || (letter >= 'a' && letter <= 'z') ||
         (letter >= 'A' && letter <= 'Z');
}

// No spaces and no control characters, so that it cannot end the line of HTTP that it is put in.
inline bool is_visible(std::string_view text) {
  return std::ranges::all_of(text, [](char letter) { return letter > ' ' && letter <= '~'; });
}

inline bool is_hex(std::string_view text, std::size_t digits) {
  return text.size() == digits && text.find_first_not_of("0123456789abcdef") == text.npos;
}

// One part of a path that means the same in a URL and on every file system, and cannot climb.
inline bool is_plain_name(std::string_view name) {
  constexpr std::size_t kMaxSize = 255;
  return !name.empty() && name.size() <= kMaxSize && name[0] != '.' &&
         std::ranges::all_of(name, [](char letter) {
           return is_alphanumeric(letter) || letter == '.' || letter == '_' || letter == '-';
         });
}

}  // namespace sedum
