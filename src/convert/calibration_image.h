// A made-up picture for calibrating a tower on, since no real one comes with the library.
#pragma once

#include <vector>

#include "nn/vision_config.h"

namespace sedum {

// The patches of a tile, from -1 to 1. Its upper part has the statistics of a photograph, and the
// rest those of a printed page.
std::vector<float> calibration_image(const VisionConfig& vision, Grid grid);

}  // namespace sedum
