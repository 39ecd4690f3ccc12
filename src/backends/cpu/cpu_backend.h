// The back end that runs everywhere, on the integer kernels.
//
// Each graph is lowered once to a list of fused stages (plan.h), and a step runs those stages in
// order (stages.h), each as one or two loops on the thread pool, in scratch that was laid out
// beforehand (workspace.h). Within one kernel set it gives the same logits, bit for bit, whatever
// the thread count and however the tokens are split into steps or batched.
#pragma once

#include <functional>

#include "backends/backend.h"
#include "graph/weights.h"
#include "kernels/table.h"
#include "platform/pager.h"
#include "platform/thread_pool.h"

namespace sedum {

// Is shown a node just before it runs, with a way to read any of its inputs.
using ValueReader = std::function<FloatRows(NodeId input)>;
using Observer = std::function<Status(const Graph& graph, NodeId id, const ValueReader& value_of)>;

struct CpuOptions {
  // More rows spread the cost of expanding weights; fewer keep activations in the cache.
  std::size_t max_rows = 22 * kRowsPerPack;
  // With an observer, nothing is fused, every node runs on every row, and a step that wants no
  // logits still shows it the head's input. A state then serves for one step only.
  Observer observer;
  Pager* pager = nullptr;  // Of the file that the weights lie in. It must outlive the back end.
};

Status check_cpu_support(const ModelGraphs& model);
// For steps of up to this many rows.
std::size_t adapter_scratch_bytes(const Graph& graph, const AdapterWeights& adapter,
                                  std::size_t rows);

// The kernels and the pool must outlive the back end.
Result<std::unique_ptr<Backend>> make_cpu_backend(const ModelGraphs& model, const Weights& weights,
                                                  const Kernels& kernels, ThreadPool& pool,
                                                  CpuOptions options = {});

}  // namespace sedum
