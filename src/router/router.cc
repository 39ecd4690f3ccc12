#include "router/router.h"

#include <nlohmann/json.hpp>

#include "platform/folder.h"
#include "platform/memory_use.h"
#include "router/calibration_files.h"
#include "router/default_fit.h"
#include "router/exercises.h"

namespace sedum::router {
namespace {

constexpr auto kRetryDelay = std::chrono::seconds(60);
constexpr auto kPauseDelay = std::chrono::seconds(5);

Result<std::unique_lock<std::timed_mutex>> wait_for(std::timed_mutex& mutex,
                                                    const Progress& progress) {
  std::unique_lock lock(mutex, std::try_to_lock);
  while (!lock.owns_lock() && !lock.try_lock_for(std::chrono::milliseconds(50)))
    SEDUM_TRY(report(progress, "calibrate", "the router", 0, 0));
  return lock;
}

}  // namespace

Router::Prepared& Router::entry_for(const Model& model) {
  const std::lock_guard lock(mutex_);
  return models_[identity_of(model)];
}

Result<Calibration> Router::find_or_fit(const std::shared_ptr<Executor>& executor, bool goes_on,
                                        const Progress& progress) const {
  const Model& model = executor->model();
  if (!folder_.empty() && path_status(fitted_path(folder_, model)).kind != PathKind::kMissing)
    return Calibration::load(fitted_path(folder_, model), model);
  SEDUM_ASSIGN(std::optional<Calibration> shipped, shipped_calibration(model));
  if (shipped) return *std::move(shipped);
  DefaultFit fit(executor, folder_);
  // A probe gives no confidence, so without a cloud it is not worth a wait.
  if (cloud_->settings().is_absent)
    return fit.stored().value_or(Calibration{.is_provisional = true});
  return fit.reach(goes_on ? DefaultFit::Goal::kFirstProbe : DefaultFit::Goal::kProbe, progress);
}

void Router::publish(const Model& model, Calibration base) {
  std::optional<Calibration> refitted = reports_.refitted(model, base);
  Prepared& entry = entry_for(model);
  const std::lock_guard lock(mutex_);
  entry.base = std::make_shared<Calibration>(std::move(base));
  entry.current = refitted ? std::make_shared<Calibration>(*std::move(refitted)) : entry.base;
  entry.problem.clear();
}

Status Router::prepare(const std::shared_ptr<Executor>& executor, const PrepareOptions& options) {
  SEDUM_TRY(Session::create(executor, 0));  // This refuses a model that cannot chat.
  const Model& model = executor->model();
  Prepared& entry = entry_for(model);
  SEDUM_ASSIGN(const auto one_at_a_time, wait_for(entry.preparing, options.progress));
  // A page cannot wait for a thread to end, as closing the model would have to.
  const bool goes_on = options.fits_in_background && !kIsWeb;
  SEDUM_ASSIGN(Calibration calibration, options.path.empty()
                                            ? find_or_fit(executor, goes_on, options.progress)
                                            : Calibration::load(options.path, model));
  if (entry.task) entry.task->stop();
  const bool is_finished = !calibration.is_provisional || !options.path.empty();
  publish(model, std::move(calibration));
  if (is_finished) return {};
  if (!goes_on) {
    note_problem(model, "fitting in the background is off");
    return {};
  }

  // It does not own the executor, which stops it when the app lets go of the model.
  SEDUM_ASSIGN(entry.task, BackgroundTask::start([this, &own = *executor](BackgroundTask& task) {
                 const Status status = catching([&] { return fit_in_background(own, task); });
                 if (!status.ok()) note_problem(own.model(), status.error().message);
               }));
  tasks_.add(entry.task);
  executor->background_tasks().add(entry.task);
  return {};
}

Status Router::fit_in_background(Executor& executor, BackgroundTask& task) {
  using Goal = DefaultFit::Goal;
  const Model& model = executor.model();
  Prepared& entry = entry_for(model);
  DefaultFit fit({std::shared_ptr<void>(), &executor}, folder_);
  const Progress progress = [&](auto /*stage*/, auto /*item*/, auto done, auto /*total*/) {
    const std::lock_guard lock(mutex_);
    entry.examples_done = std::max<std::uint64_t>(entry.examples_done, done);
    return task.may_run() && !executor.is_paused();
  };
  const auto attempt = [&](Goal goal) -> Status {
    // It must never be why the app's own conversation is refused, or its weights are dropped.
    const std::uint64_t for_the_app =
        model.file().size() + executor.state_bytes(model.spec().default_context());
    if (!MemoryBudget::shared().has_spare(for_the_app + fit.most_bytes()))
      return fail(ErrorKind::kOutOfMemory, "the memory ceiling leaves too little room for it");
    note_problem(model, "");
    SEDUM_ASSIGN(Calibration calibration, fit.reach(goal, progress));
    publish(model, std::move(calibration));
    return {};
  };

  std::chrono::seconds delay{};
  for (Goal goal = Goal::kProbe; task.wait_for_turn(std::exchange(delay, {}));) {
    Status result = catching([&] { return attempt(goal); });
    fit.rest();
    return_freed_memory();
    if (result.ok()) {
      if (std::exchange(goal, Goal::kCalibration) == Goal::kCalibration) return {};
    } else if (result.error().kind == ErrorKind::kCancelled) {
      if (executor.is_paused()) delay = kPauseDelay;
    } else if (result.error().kind == ErrorKind::kOutOfMemory) {
      note_problem(model, result.error().message);
      delay = kRetryDelay;
    } else {
      return result;
    }
  }
  return fail(ErrorKind::kCancelled, "the model was closed; prepare it again to go on");
}

void Router::note_problem(const Model& model, std::string problem) {
  Prepared& entry = entry_for(model);
  const std::lock_guard lock(mutex_);
  entry.problem = std::move(problem);
}

Result<std::size_t> Router::refit(const Model& model, const Progress& progress) {
  Prepared& entry = entry_for(model);
  SEDUM_ASSIGN(const auto one_at_a_time, wait_for(entry.preparing, progress));
  std::unique_lock lock(mutex_);
  const std::shared_ptr<const Calibration> base = entry.base;
  lock.unlock();
  if (!base)
    return fail(ErrorKind::kInvalidArgument, "the router has not been prepared for this model");
  if (base->is_provisional) {
    return fail(
        ErrorKind::kBusy,
        "the model has no calibration to correct yet; wait for it, or run `sedum calibrate`");
  }
  SEDUM_ASSIGN(Calibration calibration, reports_.refit(model, *base, progress));
  lock.lock();
  entry.current = std::make_shared<Calibration>(std::move(calibration));
  return entry.current->examples;
}

std::shared_ptr<const Calibration> Router::calibration_of(const Model& model) const {
  const std::lock_guard lock(mutex_);
  const auto found = models_.find(identity_of(model));
  return found == models_.end() ? nullptr : found->second.current;
}

Json Router::describe() const {
  Json json = cloud_->describe();
  Json& all = json["calibrations"] = Json::array();
  const std::lock_guard lock(mutex_);
  for (const auto& [identity, entry] : models_) {
    if (!entry.current) continue;
    const bool is_ready = !entry.current->is_provisional;
    const double share = static_cast<double>(entry.examples_done) / kMostBuiltInExamples;
    all.push_back({{"model", identity},
                   {"ready", is_ready},
                   {"progress", is_ready ? 1 : share},
                   {"problem", entry.problem.empty() ? Json() : Json(entry.problem)}});
  }
  return json;
}

}  // namespace sedum::router
