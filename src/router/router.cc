#include "router/router.h"

#include "platform/folder.h"
#include "router/default_probe.h"

namespace sedum::router {

Result<Calibration> Router::find_or_fit(const std::shared_ptr<Model>& model,
                                        const Progress& progress) const {
  if (folder_.empty()) return fit_default(model, progress);
  const std::string fitted = calibration_path(folder_, *model);
  if (path_status(fitted).kind != PathKind::kMissing) return Calibration::load(fitted, *model);

  // The default can always be made again, so its file is only a cache.
  const std::string path = calibration_path(folder_, *model, default_kind());
  if (Result<Calibration> kept = Calibration::load(path, *model); kept.ok()) return kept;
  SEDUM_ASSIGN(Calibration calibration, fit_default(model, progress));
  if (const Status saved = calibration.save(path); !saved.ok()) {
    SEDUM_TRY(report(progress, "note",
                     "The router will be fitted again next time: " + saved.error().message, 0, 0));
  }
  return calibration;
}

Status Router::prepare(const std::shared_ptr<Model>& model, const std::string& path,
                       const Progress& progress) {
  const std::lock_guard one_at_a_time(preparing_);
  SEDUM_ASSIGN(Calibration calibration,
               path.empty() ? find_or_fit(model, progress) : Calibration::load(path, *model));
  const std::lock_guard lock(mutex_);
  calibrations_[model->file().identity()] = std::make_shared<Calibration>(std::move(calibration));
  return {};
}

std::shared_ptr<const Calibration> Router::calibration_of(const Model& model) const {
  const std::lock_guard lock(mutex_);
  const auto found = calibrations_.find(model.file().identity());
  return found == calibrations_.end() ? nullptr : found->second;
}

}  // namespace sedum::router
