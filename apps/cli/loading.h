// From a name on the command line to an open model.
#pragma once

#include <functional>
#include <string>

#include "commands.h"
#include "sedum/results.hpp"

namespace sedum::cli {

// Runs a download or a conversion with a progress bar.
void with_progress(const ModelChoice& choice,
                   const std::function<void(const ConvertOptions&)>& job);

// The path of the model's .sedum file, which is downloaded and converted if need be.
std::string locate_model(const ModelChoice& choice);

struct LoadedModel {
  Model model;
  std::string path;
  WithJson<ModelInfo> info;
  double load_ms;          // Opening it, without any download or conversion.
  std::string draft_path;  // Empty if it has no draft model.
};

// A URL's query may be a secret, so messages and clients are not shown it.
inline std::string without_query(const std::string& name) {
  return name.find("://") == std::string::npos ? name : name.substr(0, name.find('?'));
}

// Reads the description again, and tells the user if an accelerator has since given way to the CPU.
void refresh(LoadedModel& loaded);

// Adds what --json reports beyond the library's own result: `timings.load_ms` and `memory`.
void add_process_figures(const LoadedModel& loaded, Json& result);

enum class Checking { kHeader, kEverything };

// Refuses a .sedum file whose precision is not the one that was asked for.
LoadedModel load_model(const ModelChoice& choice, Checking checking = Checking::kHeader);
// With any draft too, if that fits beside sessions of this context.
LoadedModel load_with_draft(const ModelChoice& choice, std::size_t context);

// The same for a file that has been located, at whatever precision it has.
LoadedModel open_model(const ModelChoice& choice, const std::string& path,
                       Checking checking = Checking::kHeader);

// For working out the ceiling that a model needs, after the user's has refused it. This lifts the
// ceiling, so the caller must compute nothing. Opening only maps a model's memory, and does not
// touch it, so the process still stays within what the user allowed.
Model open_to_measure(const ModelChoice& choice);

}  // namespace sedum::cli
