#include "base/utf8.h"

#include <algorithm>

namespace sedum {
namespace {

constexpr std::string_view kSpaces[] = {
    " ",      "\n",     "\t",     "\r",     "\v",     "\f",     "\u0085", "\u00A0", "\u1680",
    "\u2000", "\u2001", "\u2002", "\u2003", "\u2004", "\u2005", "\u2006", "\u2007", "\u2008",
    "\u2009", "\u200A", "\u2028", "\u2029", "\u202F", "\u205F", "\u3000"};

}  // namespace

Utf8Character first_character(std::string_view text) {
  using enum Utf8Character::State;
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return {kComplete, 1};
  if (lead < 0xC2 || lead > 0xF4) return {kInvalid, 1};

  // The second byte's range rules out overlong forms, surrogates and values past U+10FFFF.
  const std::size_t size = lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
  unsigned lowest = lead == 0xE0 ? 0xA0 : lead == 0xF0 ? 0x90 : 0x80;
  unsigned highest = lead == 0xED ? 0x9F : lead == 0xF4 ? 0x8F : 0xBF;
  for (std::size_t i = 1; i < size; ++i) {
    if (i == text.size()) return {kIncomplete, i};
    const auto byte = static_cast<unsigned char>(text[i]);
    if (byte < lowest || byte > highest) return {kInvalid, i};
    lowest = 0x80;
    highest = 0xBF;
  }
  return {kComplete, size};
}

Status check_utf8(std::string_view text, std::string_view what) {
  for (std::size_t offset = 0; offset < text.size();) {
    const Utf8Character character = first_character(text.substr(offset));
    if (character.state != Utf8Character::State::kComplete) {
      return fail(ErrorKind::kInvalidArgument,
                  "{} is not valid UTF-8 at byte {}; save or send it as UTF-8", what, offset);
    }
    offset += character.size;
  }
  return {};
}

std::size_t leading_whitespace(std::string_view text) {
  for (std::string_view rest = text;;) {
    const auto* space = std::ranges::find_if(kSpaces, [&](auto s) { return rest.starts_with(s); });
    if (space == std::end(kSpaces)) return text.size() - rest.size();
    rest.remove_prefix(space->size());
  }
}

std::size_t trailing_whitespace(std::string_view text) {
  for (std::string_view rest = text;;) {
    const auto* space = std::ranges::find_if(kSpaces, [&](auto s) { return rest.ends_with(s); });
    if (space == std::end(kSpaces)) return text.size() - rest.size();
    rest.remove_suffix(space->size());
  }
}

std::string with_plain_newlines(std::string_view text) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  std::string plain;
  plain.reserve(text.size());
  char previous = 0;
  for (const char byte : text) {
    if (byte != '\n' || previous != '\r') plain += byte == '\r' ? '\n' : byte;
    previous = byte;
  }
  return plain;
}

}  // namespace sedum
