#pragma once

#include <span>
#include <string_view>

namespace sedum {

// A short conversation, the user first, that mixes prose, figures, code and scripts.
std::span<const std::string_view> calibration_turns();

// Held-out prose, for measuring a conversion's error.
std::string_view evaluation_text();

}  // namespace sedum
