#pragma once

#include <span>
#include <string_view>

namespace sedum {

// A short conversation, the user first, that mixes prose, figures, code and scripts.
std::span<const std::string_view> calibration_turns();

// Another, which is held out for measuring a conversion's errors.
std::span<const std::string_view> evaluation_turns();

}  // namespace sedum
