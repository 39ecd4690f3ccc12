// What a caller may ask of a transcription. docs/reference/speech.md lists the keys.
#pragma once

#include <optional>
#include <string>

#include "base/result.h"
#include "runtime/route.h"

namespace sedum::speech {

struct SpeechRequest {
  std::string language;  // Empty means that it is to be detected.
  std::string prompt;
  bool translates = false;
  bool wants_timestamps = false;
  bool wants_partials = true;
  std::optional<double> pause;  // In seconds. Only a silence this long ends an utterance.
  RoutePolicy route = RoutePolicy::kAuto;
  bool is_private = false;
  std::optional<float> min_confidence;

  static Result<SpeechRequest> parse(std::string_view json);
};

}  // namespace sedum::speech
