#pragma once

#include <cstdint>
#include <functional>
#include <string_view>

#include "base/result.h"

namespace sedum {

// Reports on a long job, from the thread that started it. Returning false cancels the job.
// A total of zero means that the total is unknown.
using Progress = std::function<bool(std::string_view stage, std::string_view item,
                                    std::uint64_t done, std::uint64_t total)>;

inline Status report(const Progress& progress, std::string_view stage, std::string_view item,
                     std::uint64_t done, std::uint64_t total) {
  if (!progress || progress(stage, item, done, total)) return {};
  return fail(ErrorKind::kCancelled, "cancelled");
}

}  // namespace sedum
