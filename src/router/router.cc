#include "router/router.h"

#include "platform/folder.h"
#include "router/default_probe.h"

namespace sedum::router {

Result<Calibration> Router::find_or_fit(const std::shared_ptr<Executor>& executor,
                                        const Progress& progress) const {
  if (folder_.empty()) return fit_default(executor, progress);
  const std::string fitted = calibration_path(folder_, executor->model());
  if (path_status(fitted).kind != PathKind::kMissing)
    return Calibration::load(fitted, executor->model());

  // The default can always be made again, so its file is only a cache.
  const std::string path = calibration_path(folder_, executor->model(), default_kind());
  if (Result<Calibration> kept = Calibration::load(path, executor->model()); kept.ok()) return kept;
  SEDUM_ASSIGN(Calibration calibration, fit_default(executor, progress));
  if (const Status saved = calibration.save(path); !saved.ok()) {
    SEDUM_TRY(report(progress, "note",
                     "The router will be fitted again next time: " + saved.error().message, 0, 0));
  }
  return calibration;
}

Status Router::prepare(const std::shared_ptr<Executor>& executor, const std::string& path,
                       const Progress& progress) {
  SEDUM_TRY(Session::create(executor, 0));  // This refuses a model that cannot chat.
  const std::lock_guard one_at_a_time(preparing_);
  SEDUM_ASSIGN(Calibration calibration, path.empty() ? find_or_fit(executor, progress)
                                                     : Calibration::load(path, executor->model()));
  const std::lock_guard lock(mutex_);
  calibrations_[executor->model().file().identity()] =
      std::make_shared<Calibration>(std::move(calibration));
  return {};
}

std::shared_ptr<const Calibration> Router::calibration_of(const Model& model) const {
  const std::lock_guard lock(mutex_);
  const auto found = calibrations_.find(model.file().identity());
  return found == calibrations_.end() ? nullptr : found->second;
}

}  // namespace sedum::router
