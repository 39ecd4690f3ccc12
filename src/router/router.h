// A cloud, if there is one, and a calibration for each model that it stands behind. It is safe from
// any thread.
#pragma once

#include <map>

#include "base/progress.h"
#include "router/calibration.h"
#include "router/cloud.h"
#include "router/reports.h"
#include "runtime/executor.h"

namespace sedum::router {

class Router {
 public:
  // Calibrations are kept under `folder`, unless that is empty.
  Router(std::unique_ptr<Cloud> cloud, std::string folder)
      : cloud_(std::move(cloud)), folder_(std::move(folder)), reports_(folder_) {}

  Cloud& cloud() { return *cloud_; }
  Reports& reports() { return reports_; }

  struct PrepareOptions {
    // Without a path, it takes the first that there is of: the store's fitted to examples, the one
    // that came with the model, and the store's default. It waits at most for a probe.
    std::string path;
    bool fits_in_background = true;
    Progress progress;
  };
  Status prepare(const std::shared_ptr<Executor>& executor, const PrepareOptions& options);
  // Corrects the model's calibration by its reports, and gives their number.
  Result<std::size_t> refit(const Model& model, const Progress& progress);
  // Null unless it has been prepared for the model.
  std::shared_ptr<const Calibration> calibration_of(const Model& model) const;
  Json describe() const;

 private:
  // Its last four members are guarded by `mutex_`, and the task by `preparing`.
  struct Prepared {
    std::timed_mutex preparing;
    std::shared_ptr<BackgroundTask> task;
    std::shared_ptr<const Calibration> base;
    std::shared_ptr<const Calibration> current;  // The base, or its correction from reports.
    std::uint64_t examples_done = 0;             // Of the default.
    std::string problem;                         // What holds up the fitting.
  };

  Prepared& entry_for(const Model& model);
  Result<Calibration> find_or_fit(const std::shared_ptr<Executor>& executor, bool goes_on,
                                  const Progress& progress) const;
  void publish(const Model& model, Calibration base);
  void note_problem(const Model& model, std::string problem);
  Status fit_in_background(Executor& executor, BackgroundTask& task);

  std::unique_ptr<Cloud> cloud_;
  std::string folder_;
  Reports reports_;
  mutable std::mutex mutex_;
  std::map<std::string, Prepared> models_;  // By identity. None is ever removed.
  BackgroundTasks tasks_;                   // Last, since they use all the rest.
};

}  // namespace sedum::router
