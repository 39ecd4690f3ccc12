// GPT-2's alphabet, which gives each of the 256 bytes a printable character: a space is "Ġ".
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace sedum {

std::string to_byte_level(std::string_view bytes);

// Nothing if `spelling` has a character from outside the alphabet.
std::optional<std::string> from_byte_level(std::string_view spelling);

}  // namespace sedum
