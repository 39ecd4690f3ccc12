// One pass over a schedule: the step, and the values that are alive between its stages.
#pragma once

#include "backends/cpu/cache_access.h"
#include "backends/npu/program.h"
#include "backends/npu/schedule.h"

namespace sedum::npu {

struct Job {
  Device& device;
  const Step& step;
  const ModelGraphs& model = device.context.model;
  const Graph& graph = *step.graph;
  CacheAccess state{device.context.weights, device.context.kernels, *step.state};
  // By node, row after row. Rows of padding never mix with the others.
  std::vector<Floats> values = std::vector<Floats>(graph.nodes.size());
  std::vector<Floats> angles = std::vector<Floats>(model.rope_tables.size());

  std::size_t rows(NodeId id) const { return step.rows_of(graph.nodes[id]); }
  std::size_t padded_rows(NodeId id) const { return round_up(rows(id), block_rows(graph, id)); }

  float* row(NodeId id, std::size_t index) const {
    return values[id].get() + index * graph.nodes[id].columns;
  }
  std::span<float> filled(NodeId id) const { return {row(id, 0), row(id, rows(id))}; }

  // Only its padding is set, to zeros.
  Status make_value(NodeId id) {
    SEDUM_ASSIGN(values[id], device.scratch.take(padded_rows(id) * graph.nodes[id].columns));
    std::fill(row(id, rows(id)), row(id, padded_rows(id)), 0.0F);
    return {};
  }
};

// Makes the value of a node that is one of HostOps.
Status gather(NodeId id, Job& job);

}  // namespace sedum::npu
