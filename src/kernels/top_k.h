// Top-k selection over a row of scores, such as logits.
#pragma once

#include <cstddef>
#include <span>

#include "base/token.h"
#include "kernels/table.h"

namespace sedum {

struct Scored {
  float score;
  Token token;
};

// Fills `best`, which must not be longer than `scores`, with the greatest scores in descending
// order. Ties go to the lower index.
void find_top_k(const Kernels& kernels, std::span<const float> scores, std::span<Scored> best);

}  // namespace sedum
