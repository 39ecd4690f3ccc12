// Synthetic speech-like sound, for calibrating a speech encoder without shipping anyone's voice.
#pragma once

#include <cstddef>
#include <vector>

namespace sedum {

// Returns the same samples on every call.
std::vector<float> synthetic_speech(std::size_t samples);

}  // namespace sedum
