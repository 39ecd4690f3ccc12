// Something like speech, for calibrating an encoder without shipping anyone's voice.
#pragma once

#include <cstddef>
#include <vector>

namespace sedum {

// Always the same.
std::vector<float> babble(std::size_t samples);

}  // namespace sedum
