// The calibration that a model has before an app gives it one. It is fitted to built-in requests,
// which are model-labelled by whether a small model should take them.
#pragma once

#include "base/progress.h"
#include "router/calibration.h"

namespace sedum::router {

// Changes with the requests, so that a release with better ones fits again.
std::string default_kind();

Result<Calibration> fit_default(const std::shared_ptr<Executor>& executor,
                                const Progress& progress);

}  // namespace sedum::router
