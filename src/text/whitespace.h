// Runs of the characters that have Unicode's White_Space property, measured in bytes.
#pragma once

#include <cstddef>
#include <string_view>

namespace sedum {

std::size_t leading_whitespace(std::string_view text);
std::size_t trailing_whitespace(std::string_view text);

}  // namespace sedum
