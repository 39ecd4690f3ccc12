#include "backends/cpu/workspace.h"

#include <algorithm>

namespace sedum {
namespace {

// Hands out pieces of an arena. With no arena, it only adds up their sizes.
class Carver {
 public:
  explicit Carver(std::uint8_t* base) : base_(base) {}

  template <typename T>
  T* take(std::size_t count) {
    const std::size_t offset = used_;
    used_ += round_up(count * sizeof(T), 128);
    return base_ == nullptr ? nullptr : reinterpret_cast<T*>(base_ + offset);
  }

  // Rows are an odd number of cache lines apart, so that a column does not fall into one cache set.
  Buffer buffer(std::size_t rows, std::size_t columns) {
    const std::size_t stride = padded_width(columns) + 16;
    return {take<float>(rows * stride), stride};
  }

  std::size_t used() const { return used_; }

 private:
  std::uint8_t* base_;
  std::size_t used_ = 0;
};

struct Extents {
  std::size_t input = 0;        // The widest of any layer, padded.
  std::size_t float_input = 0;  // The widest of a layer with float weights.
  std::size_t block_input = 0;
  std::size_t decoded_input = 0;
  std::size_t output = 0;
  std::size_t head_dim = 0;
  std::size_t fetched_bytes = kFetchedBytes;
  std::size_t query_bytes = 0;  // For one row.
  std::size_t distance_width = 0;
  std::size_t plane_row = 0;
  std::size_t plane_rows = 0;
  std::size_t passing_block_bytes = 0;
};

Extents extents_of(const ModelSpec& graph, const Weights& weights, Part part) {
  Extents most;
  for (const Tensor& weight : weights.tensors) {
    const std::size_t rest = encoded_bytes(Encoding::kInt4Rows, kTileRows, weight.columns);
    const std::size_t panel =
        encoded_bytes(weight.encoding, std::min(kPanelRows, weight.rows), weight.columns);
    most.fetched_bytes = std::max(most.fetched_bytes, panel + rest);
  }
  const std::span nodes(graph.nodes);
  for (const Node& node : part == Part::kEncoder ? nodes.first(graph.encoder_nodes)
                                                 : nodes.subspan(graph.encoder_nodes)) {
    if (node.op == Op::kAttention)
      most.head_dim = std::max(most.head_dim, round_up(node.group, kHeadDimUnit));
    if (node.op == Op::kAttention && graph.caches[node.index].is_passing) {
      most.passing_block_bytes = cache_block_bytes(most.head_dim, sizeof(float));
    } else if (node.op == Op::kAttention) {
      most.query_bytes =
          std::max(most.query_bytes, node.columns / node.group * query_bytes(node.group));
    }
    if (node.is_relative()) most.distance_width = std::max(most.distance_width, node.columns);
    if (node.op == Op::kSubsample) {
      const Node& frames = graph.nodes[node.inputs[0]];
      most.plane_row = frames.columns / 2 * node.group;
      most.plane_rows = frames.pace / 2 * (kSubsampledRows + 1);
    }
    if (node.op == Op::kConvolve) most.input = std::max(most.input, padded_width(node.columns));
    if (!node.multiplies()) continue;
    const Tensor& weight = weights.tensors[*node.weight];
    if (node.op == Op::kLinear) most.output = std::max(most.output, node.columns);
    most.input = std::max(most.input, padded_width(weight.columns));
    const auto widen = [&](std::size_t& extent) { extent = std::max(extent, weight.columns); };
    const InputForm form = input_form(weight);
    if (form == InputForm::kScaledGroups) widen(most.block_input);
    if (form == InputForm::kFloats) widen(most.float_input);
    if (form == InputForm::kFloats && !is_float(weight.encoding)) widen(most.decoded_input);
  }
  return most;
}

Workspace carve(const ModelSpec& graph, const Weights& weights, const Plan& plan,
                Workspace::Sizes sizes, Carver& carver) {
  const std::size_t max_rows = sizes.block_rows;
  const Extents most = extents_of(graph, weights, plan.part);
  const std::size_t groups = most.input / kGroupSize;
  const std::size_t offsets = round_up(2 * sizes.step_rows, kBlockPositions);
  const std::size_t plane = most.plane_rows * most.plane_row;
  const std::size_t passing = sizes.passing_rows;
  Workspace space;
  for (const auto [columns, pace] : plan.buffers) {
    space.buffers.push_back(carver.buffer(pace == 0 ? max_rows : pace * sizes.step_rows, columns));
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
         .planes = {carver.take<float>(plane), carver.take<float>(plane / 2),
                    carver.take<float>(most.plane_row)},
         // A block of keys may run on past the last offset.
         .distance_scores = carver.buffer(most.distance_width == 0 ? 0 : kQueriesPerItem,
                                          offsets + kBlockPositions),
         .blocks = carver.take<std::uint8_t>(passing / kBlockPositions * most.passing_block_bytes),
         .queries = carver.take<std::uint8_t>(
             passing == 0 ? 0 : kQueriesPerItem * query_bytes(most.head_dim)),
         .distance_biases = carver.take<float>(2 * passing)});
  }
  for (const RopeTable& table : graph.ropes) {
    space.angles.push_back(
        carver.buffer(graph.embedding ? sizes.step_rows : max_rows, 2 * table.pairs()));
  }
  space.activations = {
      .codes = carver.take<std::uint8_t>(round_up(max_rows, kRowsPerPack) * most.input),
      .scales = carver.take<float>(max_rows),
      .totals = carver.take<std::uint32_t>(max_rows),
      .group_offsets = carver.take<std::uint32_t>(kFewRows * groups)};
  space.scaled_groups = carver.take<ScaledGroup>(max_rows * most.block_input / kGroupSize);
  space.staged = carver.buffer(max_rows, most.float_input);
  space.few_ups = carver.buffer(kFewRows, most.output);
  space.queries = carver.take<std::uint8_t>(sizes.step_rows * most.query_bytes);
  space.distance_keys = carver.take<float>(offsets * most.distance_width);
  space.shared_partials =
      carver.take<float>((passing == 0 ? kSharedPartials : 0) * partial_floats(most.head_dim));
  return space;
}

}  // namespace

std::size_t Workspace::bytes_for(const ModelSpec& graph, const Weights& weights, const Plan& plan,
                                 Sizes sizes) {
  Carver measurer(nullptr);
  carve(graph, weights, plan, sizes, measurer);
  return measurer.used();
}

Result<Workspace> Workspace::create(const ModelSpec& graph, const Weights& weights, const Plan& plan,
                                    Sizes sizes) {
  // A model's share of the ceiling has room for lasting scratch, and a job's is counted like state.
  const std::size_t bytes = bytes_for(graph, weights, plan, sizes);
  SEDUM_ASSIGN(Mapping arena,
               sizes.passing_rows == 0 ? Mapping::zeroed(bytes) : Mapping::committed(bytes));
  Carver carver(arena.data());
  Workspace space = carve(graph, weights, plan, sizes, carver);
  space.arena = std::move(arena);
  return space;
}

}  // namespace sedum
