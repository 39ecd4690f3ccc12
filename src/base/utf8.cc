#include "base/utf8.h"

namespace sedum {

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

}  // namespace sedum
