// Cuts a transcript's segments into subtitles that can be shown and read.
#pragma once

#include <string>
#include <vector>

#include "sedum/results.hpp"

namespace sedum {
inline namespace apps {

struct Cue {
  double start;
  double end;
  std::vector<std::string> lines;
};

// Each has one or two lines of up to 42 characters, and lasts at most 7 s. It ends with its last
// word, so none is left up through a pause.
std::vector<Cue> cues_of(const Segment& segment);

}  // namespace apps
}  // namespace sedum
