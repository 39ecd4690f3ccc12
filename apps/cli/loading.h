// From a name on the command line to an open model.
#pragma once

#include <functional>
#include <string>

#include "commands.h"
#include "json.h"
#include "progress_bar.h"
#include "sedum/sedum.hpp"

namespace sedum::cli {

// Runs a long job with a progress bar, and lets Ctrl-C cancel it. `if_interrupted` is the message
// then.
void with_progress(const std::function<void(const ProgressCallback&)>& job,
                   const char* if_interrupted = "interrupted");
// The same, with `is_result` offered each report first. It may erase the bar and print.
void with_progress(const std::function<void(const ProgressCallback&)>& job,
                   const char* if_interrupted,
                   const std::function<bool(const ProgressReport&, ProgressBar&)>& is_result);
// The same for a download or a conversion.
void with_progress(const ModelChoice& choice,
                   const std::function<void(const ConvertOptions&)>& job);

// The path of the model's .sedum file, which is downloaded and converted if need be.
std::string locate_model(const ModelChoice& choice);

struct LoadedModel {
  Model model;
  std::string path;
  Json description;
  double load_ms;  // Opening it, without any download or conversion.
};

// Reads the description again, and tells the user if an accelerator has since given way to the CPU.
void refresh(LoadedModel& loaded);

enum class Checking { kHeader, kEverything };

// Refuses a .sedum file whose precision is not the one that was asked for.
LoadedModel load_model(const ModelChoice& choice, Checking checking = Checking::kHeader);

// The same for a file that has been located, at whatever precision it has.
LoadedModel open_model(const ModelChoice& choice, const std::string& path,
                       Checking checking = Checking::kHeader);

}  // namespace sedum::cli
