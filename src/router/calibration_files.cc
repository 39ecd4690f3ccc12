#include "router/calibration_files.h"

#include "format/writer.h"
#include "platform/folder.h"
#include "platform/path.h"

namespace sedum::router {
namespace {

constexpr std::string_view kModelEnding = ".sedum";

std::string path_beside(const Model& model) { return model.file().name() + ".calibration.json"; }

}  // namespace

std::string stored_path(const std::string& folder, const Model& model, std::string_view kind) {
  return formatted("{}/calibrations/{}-{}", folder, identity_of(model), kind);
}

std::string fitted_path(const std::string& folder, const Model& model) {
  return stored_path(folder, model, "fitted") + ".json";
}

Result<std::optional<Calibration>> shipped_calibration(const Model& model) {
  std::optional<Calibration> found;
  if (path_status(path_beside(model)).kind != PathKind::kMissing) {
    SEDUM_ASSIGN(found, Calibration::load(path_beside(model), model));
  } else if (const std::optional<Bytes> inside = model.file().blob(kCalibrationEntry)) {
    SEDUM_ASSIGN(found, Calibration::parse(text_of(*inside),
                                           "the calibration in " + model.file().name(), model));
    found->model = identity_of(model);
  }
  return found;
}

Status write_calibration(const Calibration& calibration, const Model& model,
                         const std::string& path) {
  if (!path.ends_with(kModelEnding)) return calibration.save(path);
  ModelWriter writer;
  SEDUM_TRY(writer.add_entries_of(model.file(), /*except=*/kCalibrationEntry));
  writer.add_blob(kCalibrationEntry, calibration.text());
  return writer.write(path);
}

Status check_destination(const std::string& path, const Model& model) {
  if (path.ends_with(kModelEnding) && path_status(path).kind != PathKind::kMissing)
    return fail(ErrorKind::kInvalidArgument, "{} exists; remove it, or choose another name", path);
  if (path_status(path).size > 0) {
    const Result<Calibration> old = Calibration::load(path, model);
    if (!old.ok() && !old.error().message.starts_with(path + " was fitted")) {
      return fail(ErrorKind::kInvalidArgument,
                  "{} is not a calibration; remove it, or choose another name", path);
    }
  }
  SEDUM_TRY(make_folders(folder_of(path), FileAccess::kOwner));
  SEDUM_TRY(AtomicFile::create(path));
  return {};
}

}  // namespace sedum::router
