// Evening out the two sides of a dot product before both are quantised.
#pragma once

#include <span>
#include <vector>

#include "kernels/table.h"

namespace sedum {

std::vector<double> column_mean_squares(const FloatRows& rows);

// Factors d to multiply one side by and divide the other by, given each side's mean squares:
// d = (divided / multiplied)^(1/4), which gives the least error for a fixed number of bits. Their
// pseudo-random signs keep the rotation that follows from lining up with patterns in the data.
// Factors past the given columns, up to `width`, are one.
std::vector<float> smoothing_scales(std::span<const double> multiplied,
                                    std::span<const double> divided, std::size_t width);
std::vector<float> inverses_of(std::span<const float> smoothing);

}  // namespace sedum
