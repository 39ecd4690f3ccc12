// The fused back end. Within one kernel set it gives the same logits, bit for bit, whatever the
// thread count and however the tokens are split into steps.
#pragma once

#include <functional>

#include "backends/backend.h"
#include "graph/weights.h"
#include "kernels/table.h"
#include "platform/pager.h"
#include "platform/thread_pool.h"

namespace sedum {

// Sees a node's inputs just before it runs.
using Observer = std::function<Status(const Node& node, std::span<const FloatRows> inputs)>;

struct CpuOptions {
  // More rows spread the cost of expanding weights; fewer keep activations in the cache.
  std::size_t max_rows = 22 * kRowsPerPack;
  // With an observer, nothing is fused, every node runs on every row, and a step that wants no
  // logits still shows it the head's input. A state then serves for one step only.
  Observer observer;
  Pager* pager = nullptr;  // Of the file that the weights lie in. It must outlive the back end.
};

Status check_cpu_support(const ModelSpec& graph);

// The kernels and the pool must outlive the back end.
Result<std::unique_ptr<Backend>> make_cpu_backend(const ModelSpec& graph, const Weights& weights,
                                                  const Kernels& kernels, ThreadPool& pool,
                                                  CpuOptions options = {});

}  // namespace sedum
