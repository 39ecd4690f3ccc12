// How one model's evidence becomes the odds that it will answer badly, and at what odds a request
// leaves the device.
//
// A linear probe scores the prompt's hidden states. A logistic regression then weighs that score
// with the uncertainty of the tokens so far, at each of three stages: after the prompt, after the
// first few tokens, and after the whole answer. Entropy alone was rejected, because it says nothing
// until text has been generated. docs/internals/format.md describes the file.
#pragma once

#include <array>
#include <string>

#include "chat/evidence.h"
#include "router/regression.h"
#include "runtime/executor.h"

namespace sedum::router {

// How many tokens that the model chose are judged before any is sent.
inline constexpr std::size_t kHeldTokens = 8;

// Each sees the probe's score, and then the uncertainty of no tokens, the held ones, or all.
enum Stage : std::size_t { kPrompt, kOpening, kWhole, kStages };

inline constexpr std::array<std::string_view, 9> kFeatures{
    "probe",       "mean_surprise", "first_surprise", "high_surprise", "most_surprise",
    "mean_margin", "least_margin",  "mean_entropy",   "log_length"};

// The hidden states as the probe takes them: each layer's at a root mean square of one.
std::vector<float> probe_input(const Evidence& evidence);
std::vector<float> features_at(Stage stage, float probe_score, const Evidence& evidence);

struct Calibration {
  std::string model;  // The identity of its file.
  bool is_default = false;
  Linear probe;
  std::array<Linear, kStages> odds;
  // For a decision that must be made before any text is sent, and for one that sees it all.
  float opening_threshold = 0;
  float whole_threshold = 0;

  float log_odds(Stage stage, float probe_score, const Evidence& evidence) const {
    return odds[stage](features_at(stage, probe_score, evidence));
  }
  // What is compared with the threshold at `stage`, when the last word is with `last`.
  float score(Stage stage, Stage last, float probe_score, const Evidence& evidence) const;
  float threshold(Stage last) const { return last == kWhole ? whole_threshold : opening_threshold; }

  static Result<Calibration> load(const std::string& path, const Model& model);
  // It makes the folders above the path.
  Status save(const std::string& path) const;
};

std::string identity_of(const Model& model);

// Where the store in `folder` keeps a model's calibration. `kind` tells several apart.
std::string calibration_path(const std::string& folder, const Model& model,
                             std::string_view kind = "fitted");

}  // namespace sedum::router
