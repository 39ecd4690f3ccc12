// Runs the unconverted model on a short text, to learn what its layers' inputs look like.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "base/progress.h"
#include "base/token.h"
#include "convert/cache_plan.h"
#include "graph/weights.h"
#include "platform/thread_pool.h"

namespace sedum {

struct Calibration {
  // For each value that a linear layer or the head reads: the mean square of each column.
  std::map<NodeId, std::vector<double>> mean_squares;
  std::vector<CachePlan> caches;
};

// `weights` are floats, with f32 caches.
Result<Calibration> calibrate(const Graph& graph, const Weights& weights,
                              std::span<const Token> tokens, const Kernels& kernels,
                              ThreadPool& pool, const Progress& progress);

}  // namespace sedum
