// How one model's evidence becomes the odds that its answer is wrong, and at what odds a request
// leaves the device.
//
// Linear probes score hidden states: the prompt's, the answer's own, and those at the check of a
// call. At each stage, a logistic regression weighs the scores that there are so far with the
// uncertainty of the tokens. All of it is linear, so a fit to more examples only adds probes and
// changes weights. docs/internals/format.md describes the file.
#pragma once

#include <array>
#include <string>

#include "router/regression.h"
#include "router/sample.h"
#include "runtime/model.h"

namespace sedum::router {

// How many tokens that the model chose are judged before any is given.
inline constexpr std::size_t kOpeningTokens = 24;

struct Probe {
  Stage reads;  // Whose hidden states.
  Linear linear;
  std::array<float, kStages> weights{};  // In the odds of each stage.
};

struct Calibration {
  std::string model;  // The identity of its file.
  // It was fitted to labels of difficulty and not to graded answers, so its odds decide, but are
  // not a probability.
  bool is_provisional = false;
  std::size_t examples = 0;
  std::string base;  // For a refit from reports, the `fingerprint` of what it corrects.
  std::size_t opening_tokens = kOpeningTokens;
  std::vector<Probe> probes;
  std::array<Linear, kStages> odds;  // Over kFeatures.
  // For a decision that must be made before any text is given, and for one that sees it all.
  float opening_threshold = 0;
  float whole_threshold = 0;

  float log_odds(Stage stage, const Sample& sample) const;
  float threshold(bool may_restart) const {
    return may_restart ? whole_threshold : opening_threshold;
  }
  // A stage that is not the last knows less, so it hands off only clear cases.
  float caution() const { return is_provisional ? 0 : 1; }
  bool checks_calls() const;

  // `name` stands for it in messages. Any identity will do, for the one inside a model's file.
  static Result<Calibration> parse(std::string_view text, const std::string& name,
                                   const Model& model);
  static Result<Calibration> load(const std::string& path, const Model& model);
  std::string text() const;
  std::string fingerprint() const;
  // It makes the folders above the path.
  Status save(const std::string& path) const;
};

std::string identity_of(const Model& model);

}  // namespace sedum::router
