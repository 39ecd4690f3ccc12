// What the decoding library does not see in an audio file's framing: lengths that mean nothing, and
// signs that the file was cut short.
#pragma once

#include "media/recording.h"

namespace sedum {

std::string head_of(const Recording& recording);

// Mends lengths that are wrong, so that the decoder reads all the sound that is there.
AudioRepairs find_repairs(const Recording& recording);

// For formats that may state no length: whether the file ends within one of its own units.
bool ends_inside_unit(const Recording& recording);

}  // namespace sedum
