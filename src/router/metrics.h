// How well scores pick out the requests that the device answers wrongly.
#pragma once

#include <optional>
#include <span>
#include <vector>

namespace sedum::router {

struct Outcome {
  float score;  // The highest go to the cloud first.
  bool is_wrong;
  bool cloud_is_right;
};

// The chance that a wrong answer scores above a right one. None if either kind is missing.
std::optional<double> auroc(std::span<const Outcome> outcomes);

// The mean gap between the chance of being wrong that log-odds state and the one found, in ten
// bins of equal count.
double calibration_error(std::vector<Outcome> outcomes);

// The accuracy with none of the requests sent to the cloud, with the highest one, two and so on.
std::vector<double> accuracy_by_count(std::vector<Outcome> outcomes);

// A score that the highest `count` reach and the rest do not, but for ties.
float threshold_for(std::vector<Outcome> outcomes, std::size_t count);

}  // namespace sedum::router
