#include "router/reports.h"

#include <algorithm>
#include <chrono>
#include <random>

#include "platform/folder.h"
#include "platform/memory_budget.h"
#include "router/calibration_files.h"
#include "router/fit.h"

namespace sedum::router {
namespace {

constexpr std::size_t kMostRecent = 128;
constexpr std::size_t kMostReports = 2000;
constexpr std::size_t kLeastOfEachKind = 5;
// Under a ceiling, recent replies must leave this much for the next ones.
constexpr std::uint64_t kSpareBytes = 64 << 20;
constexpr std::string_view kReportEnding = ".samples";

// It starts with the time, so that ids sort by age.
std::string new_id() {
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  std::random_device random;
  return formatted("{:012x}{:08x}{:08x}",
                   std::chrono::duration_cast<std::chrono::milliseconds>(now).count(), random(),
                   random());
}

// The oldest first.
Result<std::vector<std::string>> report_paths(const std::string& folder) {
  SEDUM_ASSIGN(std::vector<std::string> paths, list_folder(folder));
  std::erase_if(paths, [](const std::string& name) { return !name.ends_with(kReportEnding); });
  for (std::string& path : paths) path = formatted("{}/{}", folder, path);
  return paths;
}

}  // namespace

std::optional<std::string> Reports::remember(const Model& model, Sample sample) {
  if (folder_.empty() || !MemoryBudget::shared().has_spare(kSpareBytes)) return std::nullopt;
  Result<Reservation> room = Reservation::if_free(sample_bytes(model.spec()));
  if (!room.ok()) return std::nullopt;
  const std::lock_guard lock(mutex_);
  if (recent_.size() == kMostRecent) recent_.pop_front();
  recent_.push_back(
      {*std::move(room), new_id(), stored_path(folder_, model, "reports"), std::move(sample)});
  return recent_.back().id;
}

Status Reports::add(std::string_view id, bool is_right) {
  std::unique_lock lock(mutex_);
  const auto found = std::ranges::find(recent_, id, &Recent::id);
  if (found == recent_.end()) {
    return fail(ErrorKind::kNotFound,
                "`{:.40}` is not the id of one of the router's last {} replies", id, kMostRecent);
  }
  Sample sample = found->sample;
  const std::string folder = found->folder;
  lock.unlock();

  sample.is_wrong = !is_right;
  SEDUM_TRY(save_samples(formatted("{}/{}{}", folder, id, kReportEnding), {&sample, 1}));
  SEDUM_ASSIGN(const std::vector<std::string> paths, report_paths(folder));
  for (std::size_t index = 0; index + kMostReports < paths.size(); ++index)
    SEDUM_TRY(remove_tree(paths[index]));
  return {};
}

Result<Calibration> Reports::refit(const Model& model, const Calibration& base,
                                   const Progress& progress) const {
  std::vector<std::string> paths;
  if (!folder_.empty()) {
    SEDUM_ASSIGN(paths, report_paths(stored_path(folder_, model, "reports")));
  }
  SEDUM_ASSIGN(const Reservation room, Reservation::of(paths.size() * sample_bytes(model.spec()) +
                                                       fitting_bytes(model.spec(), paths.size())));
  std::vector<Sample> samples;
  for (const std::string& path : paths) {
    SEDUM_ASSIGN(std::vector<Sample> own, load_samples(path, model.spec()));
    std::ranges::move(own, std::back_inserter(samples));
  }
  const std::size_t wrong = std::ranges::count(samples, true, &Sample::is_wrong);
  if (std::min(wrong, samples.size() - wrong) < kLeastOfEachKind) {
    return fail(ErrorKind::kInvalidArgument,
                "{} answers were reported right and {} wrong; it takes {} of each",
                samples.size() - wrong, wrong, kLeastOfEachKind);
  }
  SEDUM_ASSIGN(Calibration calibration, fit_calibration(samples, &base, progress));
  calibration.model = identity_of(model);
  calibration.base = base.fingerprint();
  calibration.opening_threshold = base.opening_threshold;
  calibration.whole_threshold = base.whole_threshold;
  SEDUM_TRY(calibration.save(stored_path(folder_, model, "refitted") + ".json"));
  return calibration;
}

// It can be made again from the reports, so one that cannot be read is passed over.
std::optional<Calibration> Reports::refitted(const Model& model, const Calibration& base) const {
  if (folder_.empty()) return std::nullopt;
  Result<Calibration> kept =
      Calibration::load(stored_path(folder_, model, "refitted") + ".json", model);
  if (!kept.ok() || kept->base != base.fingerprint()) return std::nullopt;
  return *std::move(kept);
}

}  // namespace sedum::router
