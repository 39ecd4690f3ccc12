// Fitting a calibration to samples whose answers have been graded.
#pragma once

#include "base/progress.h"
#include "router/calibration.h"

namespace sedum::router {

// With a `base`, it learns only what that gets wrong, so a few samples change it only a little.
Result<Calibration> fit_calibration(std::span<const Sample> samples, const Calibration* base,
                                    const Progress& progress);

// The most memory that it takes, besides the samples.
std::uint64_t fitting_bytes(const ModelSpec& spec, std::size_t samples);

}  // namespace sedum::router
