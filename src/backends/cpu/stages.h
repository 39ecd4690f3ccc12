// Runs the stages of a Plan. A Pass is one step on its way through them, and there is a file for
// each kind of stage.
#pragma once

#include <algorithm>
#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/cpu_state.h"
#include "backends/cpu/workspace.h"
#include "backends/host_rows.h"
#include "backends/positions.h"
#include "platform/pager.h"
#include "platform/thread_pool.h"

namespace sedum {

// The part of the positions first..end - 1 that lies in the chunk which begins at `start`.
inline KeyRange keys_in_chunk(std::size_t start, std::size_t first, std::size_t end) {
  const auto within = [&](std::size_t position) {
    return static_cast<std::uint16_t>(std::clamp(position, start, start + kChunkPositions) - start);
  };
  return {within(first), within(end)};
}

// What the encoder and the decoder of one back end share.
struct CpuContext {
  const ModelGraphs& model;
  const Weights& weights;
  const Kernels& kernels;
  ThreadPool& pool;
  CpuOptions options;
  CacheLayout layout{model, weights, kernels, /*one_step=*/options.observer != nullptr};
};

// One step on its way through the stages.
struct Pass {
  const CpuContext& context;
  const Plan& plan;
  ThreadPool& pool;  // Not the context's, if it runs in a lane.
  const Workspace& space;
  const Step& step;
  std::size_t base = 0;  // Where its rows start in the buffers, if it is a block or in a batch.
  std::size_t row_count = step.input.tokens.size();
  std::size_t first_row = 0;  // Rows before it are no longer needed.
  const Graph& graph = *plan.graph;
  const ModelGraphs& model = context.model;
  const Weights& weights = context.weights;
  const Kernels& kernels = context.kernels;
  Pager* pager = context.options.pager;  // Without one, every weight is read where it lies.

  std::size_t end_row() const { return row_count; }
  std::size_t rows() const { return end_row() - first_row; }
  void keep_only_wanted_rows() { first_row = end_row() - step.output.rows; }
  CpuState& state() const { return state_of(step); }
  Buffer buffer(NodeId node) const {
    const std::size_t index = plan.buffer_of[node];
    const Buffer& whole = space.buffers[index];
    return {whole.row(plan.buffers[index].row_multiplier == 0 ? 0 : base), whole.stride};
  }

  HostRows host_rows(const WorkerScratch& scratch) const {
    return {kernels, pager, scratch.fetched};
  }

  // Calls body(row, scratch) for each row still needed, on all threads.
  template <typename Body>
  void each_row(const Body& body) const {
    pool.for_each(rows(), [&](std::size_t item, std::size_t worker) {
      body(first_row + item, space.workers[worker]);
    });
  }

  // These two take one group, or one head, of a row.
  void apply_norm(const ops::Norm& norm, const float* values, float* out) const {
    const auto size = static_cast<float>(norm.group);
    if (norm.subtracts_mean) {
      kernels.affine(values, -kernels.sum(values, norm.group) / size, 1, nullptr, nullptr,
                     norm.group, out);
      values = out;
    }
    const float scale =
        1 / std::sqrt(kernels.sum_squares(values, norm.group) / size + norm.epsilon);
    const float* factors = weights.vector(norm.weight);
    if (!norm.bias) return kernels.scale(values, scale, factors, norm.group, out);
    kernels.affine(values, 0, scale, factors, weights.vector(norm.bias), norm.group, out);
  }

  void apply_rope(const ops::Rope& rope, std::size_t row, const float* values, float* out) const {
    const float* cosines = space.angles[rope.table].row(base + row);
    const std::size_t pairs = model.rope_tables[rope.table].pairs();
    const std::size_t each = pairs / model.rope_tables[rope.table].sections;
    for (std::size_t done = 0; done < pairs; done += each)
      kernels.rope(values + 2 * done, cosines + done, cosines + pairs + done, each, out + 2 * done);
    if (values != out) std::copy(values + 2 * pairs, values + rope.head_dim, out + 2 * pairs);
  }

  void prefetch_for(const Prologue& prologue, std::size_t row, std::size_t column,
                    std::size_t count) const {
    prefetch(buffer(prologue.source).row(row) + column, count * sizeof(float));
    if (const ops::Norm* norm = prologue.norm)
      prefetch(weights.vector(norm->weight), norm->group * sizeof(float));
  }

  // The values after the prologue: in `out`, or where they were if it does nothing.
  const float* apply(const Prologue& prologue, std::size_t row, std::size_t column,
                     float* out) const {
    const float* values = buffer(prologue.source).row(row) + column;
    if (prologue.activation) {
      kernels.activate(*prologue.activation, values, nullptr, graph.nodes[prologue.source].columns,
                       out);
      return out;
    }
    if (prologue.norm != nullptr) {
      apply_norm(*prologue.norm, values, out);
      values = out;
    }
    if (prologue.rope != nullptr) {
      apply_rope(*prologue.rope, row, values, out);
      values = out;
    }
    return values;
  }
};

// Before the first stage: each row's angles, for each RoPE table that the graph uses.
inline void compute_angles(const Pass& pass) {
  if (pass.graph.rope_tables.empty()) return;
  pass.each_row([&](std::size_t row, const WorkerScratch& /*scratch*/) {
    const Coordinates place = pass.step.input.coordinates_of(row);
    for (const std::size_t index : pass.graph.rope_tables) {
      write_angles(pass.model.rope_tables[index], place, pass.step.input.context,
                   pass.space.angles[index].row(pass.base + row));
    }
  });
}

// Before a stage, which is one node when there is an observer.
inline Status show(const Observer& observer, const Stage& stage, const Pass& pass) {
  const NodeId id = first_node(stage);
  const std::size_t step_rows = pass.rows() / pass.graph.nodes[id].row_multiplier;
  return observer(pass.graph, id, [&](NodeId input) -> FloatRows {
    const Buffer buffer = pass.buffer(input);
    const Node& value = pass.graph.nodes[input];
    return {buffer.data, step_rows * value.row_multiplier, value.columns, buffer.stride};
  });
}

void run_stage(const LinearStage& stage, Pass& pass);
void run_stage(const ExpertStage& stage, Pass& pass);
void run_stage(const AttentionStage& stage, Pass& pass);
void run_stage(const RecurrentStage& stage, Pass& pass);
void run_stage(const NeighbourStage& stage, Pass& pass);
void run_stage(const RowStage& stage, Pass& pass);
void run_transient_attention(const AttentionStage& stage, const Pass& pass);

inline void run_any(const Stage& stage, Pass& pass) {
  std::visit([&](const auto& kind) { run_stage(kind, pass); }, stage);
}

}  // namespace sedum
