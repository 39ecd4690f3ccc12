// What the decoding library does not see in an audio file's framing: lengths that mean nothing, and
// signs that the file was cut short or is damaged.
#pragma once

#include "media/recording.h"

namespace sedum {

std::string head_of(const Recording& recording);

// Mends lengths that are wrong, so that the decoder reads all the sound that is there.
AudioRepairs find_repairs(const Recording& recording);

// For formats that may state no length: whether the file's own units are whole.
Framing framing_of(const Recording& recording);

}  // namespace sedum
