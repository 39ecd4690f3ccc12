// Running a model on many requests, to see what it answers and how sure it is.
#pragma once

#include <memory>
#include <optional>

#include "base/progress.h"
#include "runtime/model.h"
#include "tasks/evidence.h"

namespace sedum::router {

struct Observation {
  Evidence evidence;
  std::string reply;  // Its text, and then any calls as JSON.
  std::optional<Error> error;
};

// The requests are JSON objects. Replies are greedy, and several are decoded together.
Result<std::vector<Observation>> observe(const std::shared_ptr<Model>& model,
                                         std::span<const std::string> requests,
                                         const Progress& progress);

}  // namespace sedum::router
