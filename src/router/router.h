// A cloud, and a calibration for each model that it stands behind. It is safe from any thread.
#pragma once

#include <map>

#include "base/progress.h"
#include "router/calibration.h"
#include "router/cloud.h"

namespace sedum::router {

class Router {
 public:
  // Calibrations are kept under `folder`, unless that is empty.
  Router(std::unique_ptr<Cloud> cloud, std::string folder)
      : cloud_(std::move(cloud)), folder_(std::move(folder)) {}

  Cloud& cloud() { return *cloud_; }

  // Takes the file at `path`. Without one, it takes the model's own in the folder: one that was
  // fitted to examples, or else the default, which it fits the first time.
  Status prepare(const std::shared_ptr<Executor>& executor, const std::string& path,
                 const Progress& progress);
  // Null unless it has been prepared for the model.
  std::shared_ptr<const Calibration> calibration_of(const Model& model) const;

 private:
  std::unique_ptr<Cloud> cloud_;
  std::string folder_;
  std::mutex preparing_;
  mutable std::mutex mutex_;
  std::map<std::uint64_t, std::shared_ptr<const Calibration>> calibrations_;
};

}  // namespace sedum::router
