// Fits the calibration that a model has before an app gives it one.
//
// A provisional probe comes first, from labelled requests that need only their prompts computed.
// The real calibration takes thousands of graded answers, so that work is done in batches, each of
// which is saved in the store. Any later process goes on from there, and two that run at once only
// repeat some of it.
#pragma once

#include <map>

#include "router/calibration.h"
#include "router/observe.h"

namespace sedum::router {

class DefaultFit {
 public:
  // In order.
  enum class Goal { kFirstProbe, kProbe, kCalibration };

  // Without a `folder`, nothing is saved.
  DefaultFit(std::shared_ptr<Executor> executor, const std::string& folder);

  std::string result_path() const { return path_ + ".json"; }
  // The best that the store has.
  std::optional<Calibration> stored() const;
  // Does only what is still missing, so after a failure it can be called again.
  Result<Calibration> reach(Goal goal, const Progress& progress);
  // Frees all but an unfinished batch.
  void rest();
  // All that it may come to hold, besides the model.
  std::uint64_t most_bytes() const;

 private:
  struct Batch {
    std::size_t first;
    std::size_t end;
  };

  static bool meets(const Calibration& calibration, Goal goal);
  Status load_examples(Goal goal);
  std::string batch_path(Batch batch) const;
  Result<std::vector<Sample>> samples_of(Batch batch, std::size_t total, const Progress& progress);
  Status keep(const Calibration& calibration, const Progress& progress) const;

  std::shared_ptr<Executor> executor_;
  std::string path_;  // Of its batches' folder. With an extension, it is that of the result.
  Observer observer_;
  Reservation examples_room_;
  std::vector<Example> examples_;  // The labelled ones, and then the graded.
  std::size_t labelled_ = 0;
  std::map<std::size_t, std::vector<std::optional<Observation>>> unsaved_;  // By Batch::first.
};

}  // namespace sedum::router
