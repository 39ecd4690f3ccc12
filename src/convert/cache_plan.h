// Choosing how one attention layer keeps its keys and values.
#pragma once

#include <vector>

#include "graph/weights.h"
#include "kernels/table.h"

namespace sedum {

struct CachePlan {
  CachePrecision precision;
  std::vector<float> factors;  // For int8: the keys' factors, and then the queries'.
};

// Evens out the queries against the keys, and tries int8 on them. A layer whose attention weights
// would still move too far gets 16 bits.
CachePlan plan_cache(const Node& attention, const FloatRows& queries, const FloatRows& keys);

}  // namespace sedum
