#pragma once

#include "backends/backend.h"
#include "graph/weights.h"

namespace sedum {

// The weight bytes and multiply-adds that the graph implies, whatever runs it.
Costs graph_costs(const ModelSpec& graph, const Weights& weights);

}  // namespace sedum
