#include "router/default_fit.h"

#include "platform/folder.h"
#include "router/calibration_files.h"
#include "router/exercises.h"
#include "router/fit.h"

namespace sedum::router {
namespace {

// Replies are decoded together, so the end of each batch leaves some room unused.
constexpr std::size_t kBatchExamples = 50;
constexpr std::size_t kFirstProbeExamples = 2 * kBatchExamples;
// These two bound the built-in set.
constexpr std::size_t kExamplesBytes = 12 << 20;
constexpr std::size_t kLongestExercise = 2048;  // In tokens, with its reply.

}  // namespace

DefaultFit::DefaultFit(std::shared_ptr<Executor> executor, const std::string& folder)
    : executor_(std::move(executor)), observer_(executor_) {
  if (folder.empty()) return;
  path_ = stored_path(folder, executor_->model(), formatted("default-{:08x}", exercises_version()));
}

// It can always be made again, so a file that cannot be read is passed over.
std::optional<Calibration> DefaultFit::stored() const {
  if (path_.empty()) return std::nullopt;
  Result<Calibration> kept = Calibration::load(result_path(), executor_->model());
  if (!kept.ok()) return std::nullopt;
  return *std::move(kept);
}

std::uint64_t DefaultFit::most_bytes() const {
  const ModelSpec& spec = executor_->model().spec();
  return kExamplesBytes + kMostBuiltInExamples * sample_bytes(spec) +
         fitting_bytes(spec, kMostBuiltInExamples) + executor_->state_bytes(kLongestExercise);
}

void DefaultFit::rest() {
  observer_.rest();
  examples_ = std::vector<Example>();
  examples_room_.shrink_to(0);
}

Status DefaultFit::load_examples(Goal goal) {
  if (examples_.empty()) {
    SEDUM_ASSIGN(examples_, labelled_requests());
    labelled_ = examples_.size();
  }
  if (goal != Goal::kCalibration || examples_.size() > labelled_) return {};
  SEDUM_TRY(examples_room_.grow_to(kExamplesBytes));
  SEDUM_ASSIGN(std::vector<Example> graded, graded_exercises());
  std::ranges::move(graded, std::back_inserter(examples_));
  return {};
}

bool DefaultFit::meets(const Calibration& calibration, Goal goal) {
  return !calibration.is_provisional || goal == Goal::kFirstProbe ||
         (goal == Goal::kProbe && calibration.examples > kFirstProbeExamples);
}

std::string DefaultFit::batch_path(Batch batch) const {
  return formatted("{}/{}.samples", path_, batch.first);
}

Result<std::vector<Sample>> DefaultFit::samples_of(Batch batch, std::size_t total,
                                                   const Progress& progress) {
  const std::string path = batch_path(batch);
  if (!path_.empty()) {
    Result<std::vector<Sample>> saved = load_samples(path, executor_->model().spec());
    if (saved.ok()) return saved;
  }
  std::vector<std::optional<Observation>>& results = unsaved_[batch.first];
  results.resize(batch.end - batch.first);
  const Progress overall = [&](auto stage, auto item, auto done, auto /*total*/) {
    return report(progress, stage, item, batch.first + done, total).ok();
  };
  SEDUM_TRY(observer_.observe(std::span(examples_).subspan(batch.first, results.size()), results,
                              overall));
  std::vector<Sample> samples;
  for (const std::optional<Observation>& result : results) {
    if (!result->error) {
      samples.push_back(result->sample);
      continue;
    }
    // A model may be unable to take a setting, but the very first has only the request.
    const Error error = *result->error;
    const bool is_first = batch.first == 0 && &result == results.data();
    const bool is_refusal = error.kind == ErrorKind::kInvalidArgument ||
                            error.kind == ErrorKind::kContextFull ||
                            error.kind == ErrorKind::kUnsupported;
    if (is_refusal && !is_first) continue;
    unsaved_.erase(batch.first);
    return about("the router cannot be set up", error);
  }
  if (!path_.empty() && save_samples(path, samples).ok()) unsaved_.erase(batch.first);
  return samples;
}

Result<Calibration> DefaultFit::reach(Goal goal, const Progress& progress) {
  if (std::optional<Calibration> kept = stored(); kept && meets(*kept, goal))
    return *std::move(kept);
  SEDUM_TRY(report(progress, "calibrate", "the router", 0, 0));
  SEDUM_TRY(load_examples(goal));
  const std::size_t total = goal == Goal::kFirstProbe ? kFirstProbeExamples
                            : goal == Goal::kProbe    ? labelled_
                                                      : examples_.size();
  const ModelSpec& spec = executor_->model().spec();
  const std::size_t graded = total - std::min(total, labelled_);
  SEDUM_ASSIGN(const Reservation room,
               Reservation::of(total * sample_bytes(spec) / kStages + graded * sample_bytes(spec) +
                               fitting_bytes(spec, total)));
  // The samples are read a second time, so that none is held while the model is at work.
  std::vector<Sample> samples;
  for (const bool collects : {false, true}) {
    for (Batch batch{0, 0}; batch.end < total;) {
      const std::size_t limit = batch.end < labelled_ ? std::min(labelled_, total) : total;
      batch = {batch.end, std::min(batch.end + kBatchExamples, limit)};
      SEDUM_TRY(report(progress, "calibrate", "the router", collects ? total : batch.first, total));
      // Another process may have finished, and removed the batches.
      if (path_status(batch_path(batch)).kind == PathKind::kMissing) {
        if (std::optional<Calibration> kept = stored(); kept && meets(*kept, goal))
          return *std::move(kept);
      }
      SEDUM_ASSIGN(std::vector<Sample> own, samples_of(batch, total, progress));
      if (collects) std::ranges::move(own, std::back_inserter(samples));
    }
    observer_.rest();
  }

  const Progress fitting = [&](auto stage, auto item, auto /*done*/, auto /*total*/) {
    return report(progress, stage, item, total, total).ok();
  };
  SEDUM_ASSIGN(Calibration calibration, fit_calibration(samples, nullptr, fitting));
  calibration.model = identity_of(executor_->model());
  calibration.examples = total;
  calibration.is_provisional = goal != Goal::kCalibration;
  if (calibration.is_provisional) calibration.opening_tokens = 1;
  SEDUM_TRY(keep(calibration, progress));
  return calibration;
}

Status DefaultFit::keep(const Calibration& calibration, const Progress& progress) const {
  if (path_.empty()) return {};
  // Another process may have gone further.
  const std::optional<Calibration> other = stored();
  if (other && other->examples > calibration.examples) return {};
  if (const Status saved = calibration.save(result_path()); !saved.ok()) {
    return report(progress, "note",
                  "The router will be fitted again next time: " + saved.error().message, 0, 0);
  }
  if (!calibration.is_provisional) std::ignore = remove_tree(path_);
  return {};
}

}  // namespace sedum::router
