// An app's word on whether the device's answers were right, and a calibration's correction from it.
//
// The evidence of recent replies is held in memory, and is written to the store only when one of
// them is reported. It holds no text, but it is computed from the user's, so it is for its owner.
#pragma once

#include <deque>
#include <mutex>

#include "base/progress.h"
#include "platform/reservation.h"
#include "router/calibration.h"

namespace sedum::router {

class Reports {
 public:
  explicit Reports(std::string folder) : folder_(std::move(folder)) {}

  // Gives the id by which it can be reported. There is none if there is no store, or no room.
  std::optional<std::string> remember(const Model& model, Sample sample);
  // A second report of one reply replaces the first.
  Status add(std::string_view id, bool is_right);

  // Corrects `base` by all of the model's reports, and keeps the result in the store.
  Result<Calibration> refit(const Model& model, const Calibration& base,
                            const Progress& progress) const;
  // The correction that was kept, if it is of this base.
  std::optional<Calibration> refitted(const Model& model, const Calibration& base) const;

 private:
  struct Recent {
    Reservation room;
    std::string id;
    std::string folder;  // Of its model's reports.
    Sample sample;
  };

  std::string folder_;
  std::mutex mutex_;
  std::deque<Recent> recent_;
};

}  // namespace sedum::router
