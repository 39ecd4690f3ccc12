// Where a model's calibrations are kept: in the store, beside the model's file and inside it.
#pragma once

#include <optional>

#include "router/calibration.h"

namespace sedum::router {

// In the store at `folder`. `kind` tells a model's several files apart, and has no extension.
std::string stored_path(const std::string& folder, const Model& model, std::string_view kind);
// What `sedum calibrate` fitted to an app's examples.
std::string fitted_path(const std::string& folder, const Model& model);

// The one that came with the model: in a file beside it, or else inside it.
Result<std::optional<Calibration>> shipped_calibration(const Model& model);

// A path that ends in .sedum gets a copy of the model with the calibration inside.
Status write_calibration(const Calibration& calibration, const Model& model,
                         const std::string& path);
// Refuses a path that could not be written, or that holds something which must not be replaced.
Status check_destination(const std::string& path, const Model& model);

}  // namespace sedum::router
