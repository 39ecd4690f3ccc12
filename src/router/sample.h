// A reply's evidence in the compact form in which it is judged, kept and fitted to.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "chat/evidence.h"

namespace sedum::router {

// The moments at which a reply can be judged: after its prompt, after its first few tokens, and at
// its end, which for a reply with a call that could be checked is kCall.
enum Stage : std::size_t { kPrompt, kOpening, kWhole, kCall, kStages };
inline constexpr std::array<const char*, kStages> kStageNames{"prompt", "opening", "whole", "call"};

inline constexpr std::array<const char*, 9> kFeatures{
    "mean_surprise", "first_surprise", "high_surprise", "most_surprise", "mean_margin",
    "least_margin",  "mean_entropy",   "log_length",    "denial"};
using Features = std::array<float, kFeatures.size()>;

struct Sample {
  // Of all that there is so far.
  static Sample of(const Evidence& evidence);

  bool has(Stage stage) const { return !states[stage].empty(); }
  Stage last_stage() const { return has(kCall) ? kCall : has(kWhole) ? kWhole : kPrompt; }
  std::vector<float> states_at(Stage stage) const;

  // The hidden states that each stage adds, as f16. A stage that was not reached has none.
  std::array<std::vector<std::uint16_t>, kStages> states;
  std::array<Features, kStages> features{};
  std::uint32_t kind = 0;  // Of task. Samples that have the same are alike.
  bool is_short = false;   // It ended within the opening.
  bool is_wrong = false;   // Once that is known.
};

// The most memory that one takes.
std::size_t sample_bytes(const ModelSpec& spec);

// A file of them. docs/internals/format.md describes it.
Status save_samples(const std::string& path, std::span<const Sample> samples);
Result<std::vector<Sample>> load_samples(const std::string& path, const ModelSpec& spec);

}  // namespace sedum::router
