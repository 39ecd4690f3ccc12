#pragma once

#include "graph/graph.h"
#include "nn/config.h"

namespace sedum {

// The `rope_parameters` of newer checkpoints, or the `rope_scaling` of older ones.
Config rope_settings(const Config& config);

// What `settings` leaves out is looked for in `config`, where the base is under `theta_key`.
RopeTable read_rope(const Config& config, const Config& settings, std::size_t head_dim,
                    const std::string& theta_key = "rope_theta");

}  // namespace sedum
