// What a token costs, for reports of speed and for planning memory.
#pragma once

#include "backends/backend.h"
#include "graph/weights.h"

namespace sedum {

// The weight bytes and multiply-adds of the graphs that take tokens, whatever runs them.
Costs graph_costs(const ModelGraphs& model, const Weights& weights);

}  // namespace sedum
