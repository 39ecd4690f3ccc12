// Which experts a token goes to. Every back end must choose alike, and so must the converter.
#pragma once

#include <span>

#include "graph/ops.h"

namespace sedum {

struct ExpertChoice {
  std::size_t expert;
  float weight;
};

// Fills `chosen`, which has a place for each, with the best first. Ties go to the lower number.
// Whatever the logits hold, the experts are all different. `score_bias` is optional.
void choose_experts(const Routing& routing, const float* logits, const float* score_bias,
                    std::span<ExpertChoice> chosen);

}  // namespace sedum
