// Fitting linear models, in the two shapes that a calibration needs.
#pragma once

#include <span>
#include <vector>

#include "base/progress.h"

namespace sedum::router {

using Rows = std::vector<std::vector<float>>;

struct Linear {
  std::vector<float> weights;
  float bias = 0;

  float operator()(std::span<const float> values) const;
};

struct Ridge {
  Linear linear;
  // Each row's score from a fit to all the others. Its own would be far too good to build on.
  std::vector<float> left_out;
};

// Ridge regression for more columns than rows. There is a fit for each list of targets.
Result<std::vector<Ridge>> fit_ridge(Rows rows, std::span<const std::vector<double>> targets,
                                     const Progress& progress = {});

// The most memory that it takes, its rows included.
std::size_t ridge_fitting_bytes(std::size_t rows, std::size_t columns);

// Logistic regression for a few columns. It gives the log-odds to add to any `offsets`.
Linear fit_odds(Rows rows, const std::vector<bool>& labels, std::span<const float> offsets = {});

float probability_of(float log_odds);

}  // namespace sedum::router
