// Fitting a calibration to an app's own examples, and judging it on others that it never saw.
#pragma once

#include <optional>

#include "base/progress.h"
#include "router/calibration.h"
#include "runtime/executor.h"

namespace sedum::router {

struct CalibrateOptions {
  std::string path;    // Where the result is written.
  std::string folder;  // The store, if there is one.
  // At most one of these. With neither, a request goes when it is more likely wrong than right.
  std::optional<double> cloud_share;
  std::optional<double> error_rate;
  std::size_t max_tokens;
  Progress progress;
};

// Gives the report. `examples` has a JSON object on each line.
Result<Json> calibrate(const std::shared_ptr<Executor>& executor, std::string_view examples,
                       const CalibrateOptions& options);

// Finishes the default calibration now. Without a path, it stays in its own place in the store.
Result<Json> calibrate_by_default(const std::shared_ptr<Executor>& executor,
                                  const CalibrateOptions& options);

}  // namespace sedum::router
