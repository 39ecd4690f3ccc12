// Takes mains hum out of sound. A model transcribes through hum, but makes a third more mistakes.
//
// Each harmonic of 50 and 60 Hz is measured in blocks of a tenth of a second, and is subtracted
// wherever it keeps its amplitude and phase for a second, as no voice does. Notch filters would
// take the same frequencies out of the voice, and ring at the start.
#pragma once

#include <span>

namespace sedum {

void remove_hum(std::span<float> samples);

}  // namespace sedum
