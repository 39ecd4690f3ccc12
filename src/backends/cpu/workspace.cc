#include "backends/cpu/workspace.h"

#include <algorithm>

#include "backends/cpu/chunk_attention.h"
#include "backends/cpu/matmul.h"

namespace sedum {
namespace {

struct Extents {
  std::size_t input = 0;  // The widest of any layer, padded.
  std::size_t matmul_input_bytes = 0;
  std::size_t decoded_input = 0;
  std::size_t output = 0;
  std::size_t head_dim = 0;
  std::size_t fetched_bytes = kFetchedBytes;
  std::size_t query_bytes = 0;  // For one row.
  std::size_t distance_width = 0;
  std::size_t chunk_floats = 0;
  std::size_t plane_row = 0;
  std::size_t plane_rows = 0;
  std::size_t transient_block_bytes = 0;
  std::size_t chosen_experts = 0;
  std::size_t expert_input = 0;
  std::size_t expert_result = 0;
  std::size_t expert_input_bytes = 0;
};

void widen_for_weight(const Tensor& weight, Extents& most) {
  most.input = std::max(most.input, padded_width(weight.columns));
  if (activation_format(weight.encoding) == ActivationFormat::kFloats && !is_float(weight.encoding))
    most.decoded_input = std::max(most.decoded_input, weight.columns);
}

void widen_for_experts(const ops::Experts& op, const Weights& weights, std::size_t rows,
                       Extents& most) {
  const Tensor& gate = weights.tensors[op.gate];
  const Tensor& down = weights.tensors[op.down];
  for (const WeightId id : op.matrices()) widen_for_weight(weights.tensors[id], most);
  most.chosen_experts = std::max(most.chosen_experts, op.routing.chosen);
  most.expert_input = std::max(most.expert_input, gate.columns);
  most.expert_result = std::max({most.expert_result, gate.columns, 2 * down.columns});
  // However the rows are shared out, each expert's are padded by less than a pack.
  const std::size_t packs = rows * op.routing.chosen / kRowsPerPack + op.routing.experts;
  const std::size_t pack_bytes = std::max(MatmulInput::bytes_for(gate, kRowsPerPack),
                                          MatmulInput::bytes_for(down, kRowsPerPack));
  most.expert_input_bytes = std::max(most.expert_input_bytes, saturated_product(packs, pack_bytes));
}

Extents extents_of(const ModelGraphs& model, const Weights& weights, const Graph& graph,
                   std::size_t rows) {
  Extents most;
  for (const Tensor& weight : weights.tensors) {
    const std::size_t rest = encoded_bytes(Encoding::kInt4Rows, kTileRows, weight.columns);
    const std::size_t panel =
        encoded_bytes(weight.encoding, std::min(kPanelRows, weight.rows), weight.columns);
    most.fetched_bytes = std::max(most.fetched_bytes, panel + rest);
  }
  for (const Node& node : graph.nodes) {
    if (const auto* attention = node.as<ops::Attention>()) {
      const std::size_t head_dim = attention->head_dim;
      most.head_dim = std::max(most.head_dim, round_up(head_dim, kHeadDimUnit));
      if (model.kv_caches[attention->cache].is_transient) {
        most.transient_block_bytes = cache_block_bytes(most.head_dim, CachePrecision::kF32);
      } else {
        most.query_bytes =
            std::max(most.query_bytes, node.columns / head_dim * query_bytes(head_dim));
      }
      if (attention->relative) most.distance_width = std::max(most.distance_width, node.columns);
    }
    if (const auto* attention = node.as<ops::ChunkAttention>())
      most.chunk_floats = std::max(most.chunk_floats, chunk_attention_floats(*attention));
    if (const auto* subsample = node.as<ops::Subsample>()) {
      const Node& input = graph.nodes[subsample->input];
      most.plane_row = subsample->columns_after(input.columns, 1) * subsample->channels;
      most.plane_rows = input.row_multiplier / 2 * (kSubsampledRows + 1);
    }
    if (node.is<ops::CausalConv>()) most.input = std::max(most.input, padded_width(node.columns));
    if (const auto* experts = node.as<ops::Experts>()) {
      widen_for_experts(*experts, weights, rows, most);
    } else if (const ops::Linear* layer = node.matmul()) {
      const Tensor& weight = weights.tensors[layer->weight];
      if (node.is<ops::Linear>()) most.output = std::max(most.output, node.columns);
      widen_for_weight(weight, most);
      most.matmul_input_bytes =
          std::max(most.matmul_input_bytes, MatmulInput::bytes_for(weight, rows));
    }
  }
  return most;
}

Workspace carve(const ModelGraphs& model, const Weights& weights, const Plan& plan,
                Workspace::Sizes sizes, Carver& carver) {
  const std::size_t max_rows = sizes.block_rows;
  const Extents most = extents_of(model, weights, *plan.graph, max_rows);
  const std::size_t groups = most.input / kGroupSize;
  const std::size_t offsets = round_up(2 * sizes.step_rows, kBlockPositions);
  const std::uint64_t plane = std::uint64_t{most.plane_rows} * most.plane_row;
  const std::uint64_t transient = sizes.transient_rows;
  Workspace space;
  for (const auto [columns, multiplier] : plan.buffers) {
    space.buffers.push_back(
        carver.buffer(multiplier == 0 ? max_rows : multiplier * sizes.step_rows, columns));
  }
  for (std::size_t worker = 0; worker < sizes.workers; ++worker) {
    space.workers.push_back(
        {.row = carver.take<float>(std::max(most.input, most.head_dim)),
         .second_row = carver.take<float>(std::max(most.input, most.head_dim)),
         .panel = carver.take<std::uint8_t>(panel_bytes(groups)),
         .fetched = carver.take<std::uint8_t>(most.fetched_bytes),
         .gates = carver.take<float>(2 * max_rows * kPanelRows),
         .decoded = carver.take<float>(kPanelRows * padded_width(most.decoded_input)),
         .delta_gates = carver.take<DeltaGates>(max_rows),
         .partials = carver.take<float>(2 * kQueriesPerItem * partial_floats(most.head_dim)),
         .chunk = carver.take<float>(most.chunk_floats),
         .planes = {carver.take<float>(plane), carver.take<float>(plane / 2),
                    carver.take<float>(most.plane_row)},
         // A block of keys may run on past the last offset.
         .distance_scores = carver.buffer(most.distance_width == 0 ? 0 : kQueriesPerItem,
                                          offsets + kBlockPositions),
         .blocks =
             carver.take<std::uint8_t>(transient / kBlockPositions * most.transient_block_bytes),
         .queries = carver.take<std::uint8_t>(
             transient == 0 ? 0 : kQueriesPerItem * query_bytes(most.head_dim)),
         .distance_biases = carver.take<float>(2 * transient)});
  }
  space.angles.resize(model.rope_tables.size());
  for (const std::size_t table : plan.graph->rope_tables) {
    space.angles[table] = carver.buffer(sizes.step_rows * plan.graph->input.row_multiplier,
                                        2 * model.rope_tables[table].pairs());
  }
  space.matmul_input = carver.take<std::uint8_t>(most.matmul_input_bytes);
  const std::size_t assignments = max_rows * most.chosen_experts;
  space.experts = {.choices = carver.take<ExpertChoice>(assignments),
                   .rows = carver.buffer(assignments == 0 ? 0 : max_rows, most.expert_input),
                   .inputs = carver.take<std::uint8_t>(most.expert_input_bytes),
                   .results = carver.buffer(assignments, most.expert_result)};
  space.few_ups = carver.buffer(kMaxGemvRows, most.output);
  space.queries = carver.take<std::uint8_t>(sizes.step_rows * most.query_bytes);
  space.distance_keys = carver.take<float>(offsets * most.distance_width);
  space.shared_partials =
      carver.take<float>((transient == 0 ? kSharedPartials : 0) * partial_floats(most.head_dim));
  return space;
}

}  // namespace

std::size_t Workspace::bytes_for(const ModelGraphs& model, const Weights& weights, const Plan& plan,
                                 Sizes sizes) {
  Carver measurer;
  carve(model, weights, plan, sizes, measurer);
  return measurer.used();
}

Result<Workspace> Workspace::create(const ModelGraphs& model, const Weights& weights,
                                    const Plan& plan, Sizes sizes) {
  // A model's share of the ceiling has room for lasting scratch, and a job's is counted like state.
  const std::size_t bytes = bytes_for(model, weights, plan, sizes);
  SEDUM_ASSIGN(Mapping arena,
               sizes.transient_rows == 0 ? Mapping::zeroed(bytes) : Mapping::committed(bytes));
  Carver carver(arena.data());
  Workspace space = carve(model, weights, plan, sizes, carver);
  space.arena = std::move(arena);
  return space;
}

}  // namespace sedum
