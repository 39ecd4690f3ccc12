#pragma once

#include "graph/graph.h"
#include "nn/config.h"

namespace sedum {

// Reads `rope_theta` and `rope_scaling`, or the `rope_parameters` that newer checkpoints have.
RopeTable read_rope(const Config& config, std::size_t head_dim);

}  // namespace sedum
