// Lowers a graph to a command list, for the rows of one step or of several.
//
// Row-wise nodes are fused by deferring them. A value is stored rows and the work still to be done
// to them, and whatever reads it does that work on the way in, if it can. So a gated MLP's
// activation, product, Hadamard transform and rounding are one dispatch.
#pragma once

#include "backends/host_rows.h"
#include "backends/vulkan/command_list.h"
#include "backends/vulkan/device_weights.h"
#include "backends/vulkan/states.h"

namespace sedum::vulkan {

// The operations that have no shader. A tower that uses one of them stays on the CPU, and so does
// the whole of any other model.
using DeclinedOps = OpList<ops::Experts, ops::RepeatColumns, ops::Clamp, ops::GridPositionEmbedding,
                           ops::DistanceSinusoids, ops::DenseSubsample, ops::LocalAttention,
                           ops::ChunkAttention, ops::Concatenate>;

// What is the same for every step.
struct PassContext {
  const AcceleratorContext& context;
  const Device& device;
  const DeviceWeights& weights;
  const States& states;
};

// In the order that they can be done in. Only attention does the last, and only after a norm.
enum class Phase { kStored, kSliced, kNormed, kAffine, kScaled, kActivated, kCombined, kRoped };

// A linear layer's input, in the form that its weights take.
struct Prepared {
  int form;
  const float* smoothing;
  std::size_t hadamard_block;
  std::size_t first_row;
  SharedRange floats;
  SharedRange codes;
  SharedRange scales;
};

struct Value {
  SharedRange data;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t stride = 0;  // In floats, as is the next.
  std::size_t first_column = 0;

  Phase phase = Phase::kStored;
  const ops::Norm* norm = nullptr;
  const ops::Rope* rope = nullptr;
  std::optional<WeightId> weight;
  std::optional<WeightId> bias;
  float scale = 1;
  std::optional<Activation> activation;
  int combination = kAlone;
  SharedRange other;
  std::size_t other_stride = 0;

  std::optional<Prepared> prepared;  // For the last linear layer that read it.

  bool is_normed_in_groups() const { return norm != nullptr && norm->group != columns; }
  // Whether shaders/heads.comp can do all the work.
  bool suits_heads(std::size_t head_dim) const {
    return (phase <= Phase::kNormed || phase == Phase::kRoped) &&
           (norm == nullptr || (norm->group == head_dim && !norm->subtracts_mean && !bias)) &&
           (rope == nullptr || rope->head_dim == head_dim);
  }
};

class Pass {
 public:
  // With several steps, each is a few tokens of a different state.
  Pass(const PassContext& shared, std::span<const Step> steps, CommandList& commands);

  void write();

 private:
  struct Row {
    const Step* step;
    std::size_t index;  // Within it.
  };

  // pass.cc
  void add_node();
  const Node& node() const { return graph_.nodes[id_]; }
  Value lower(const ops::Output& op);
  void copy_hidden_states();
  void keep_only_wanted_rows();
  // Parts heavy work among submissions.
  using RunWriter = std::function<void(std::size_t first, std::size_t rows)>;
  void in_runs(std::size_t rows, std::size_t row_macs, const RunWriter& write_run);
  Value fresh(std::size_t rows, std::size_t columns);
  // These leave out the rows that no longer matter.
  std::size_t live_rows(std::size_t rows) const { return std::min(rows, end_row_) - first_row_; }
  Range live(const SharedRange& data, std::size_t stride) const {
    return data->from(first_row_ * stride * sizeof(float));
  }
  Range live(const Value& value) const {
    return live(value.data, value.stride).from(value.first_column * sizeof(float));
  }
  Range live_places() const { return places_on_device_->from(first_row_ * sizeof(Place)); }

  // host_values.cc
  void lay_out_rows();
  Value from_host(std::size_t rows, std::size_t columns,
                  std::function<void(std::size_t row, float* out)> write_row);
  Value lower(const ops::FloatInput& op);
  Value lower(const ops::RelativePositions& op);
  Value lower(const ops::ResizedPositionEmbedding& op);
  Value lower(const ops::PositionEmbedding& op);
  Value lower(const ops::TokenEmbedding& op);
  Value injected_rows();
  const Value& angles(std::size_t table);
  SharedRange pooling_terms(Pooling pooling);
  HostRows host_rows();

  // row_ops.cc
  Value lower(const ops::Slice& op);
  Value lower(const ops::Norm& op);
  Value lower(const ops::Affine& op);
  Value lower(const ops::Scale& op);
  Value lower(const ops::Activate& op);
  Value lower(const ops::Rope& op);
  Value lower(const ops::Add& op) { return combine(op.left, op.right, kPlusOther); }
  Value lower(const ops::Multiply& op) { return combine(op.left, op.right, kTimesOther); }
  Value lower(const ops::InjectRows& op);
  Value deferring(NodeId input, Phase phase, bool can_follow);
  Value deferring(NodeId input, Phase phase) {
    return deferring(input, phase, values_[input].phase < phase);
  }
  Value combine(NodeId left, NodeId right, int combination);
  Value& stored(Value& value);
  Dispatch rows_dispatch(const Value& value, int form, std::size_t width) const;
  void store(const Value& value, Range result);

  // products.cc
  const Prepared& prepare(Value& value, const Tensor& weight);
  void multiply(const ops::Linear& op, Range addend, Range result);
  Value lower(const ops::Linear& op);
  Value lower(const ops::Logits& op);
  void finish_logits(const ops::Logits& op, Row row, const float* made, const float* input);

  // attention.cc
  struct Heads {
    CacheCall cache;
    Kernel kernel;
    Range factors;
    bool are_keys = false;
    std::size_t result_floats = 0;  // For each, unless they join the cache.
  };
  void write_heads(const Value& value, const Heads& heads, Range result);
  void apply_rope(const Value& value, Range result);
  CacheCall cache_call(std::size_t cache) const;
  std::size_t visible_blocks(std::size_t cache) const;
  Value attend(const ops::Attention& op, Range queries, Range keys, Range values);
  Value use_kv_cache(const KvCacheUse& use);
  Value lower(const ops::Attention& /*op*/) { return use_kv_cache(*node().kv_cache_use()); }
  Value lower(const ops::WriteKvCache& /*op*/) { return use_kv_cache(*node().kv_cache_use()); }

  // neighbours.cc
  Value lower(const ops::CausalConv& op);
  Value lower(const ops::DeltaRule& op);
  Value lower(const ops::Unfold& op);
  Value lower(const ops::DepthwiseConv& op);
  Value lower(const ops::PoolSequences& op);
  Value lower(const ops::PoolSquares& op);
  Value lower(const ops::Subsample& op);
  Value gather_neighbours(int operation, const Value& x, NeighboursCall call, std::size_t rows,
                          std::array<Range, 3> more);

  const PassContext& shared_;
  const ModelGraphs& model_ = shared_.context.model;
  const Weights& weights_ = shared_.context.weights;
  const DeviceWeights& on_device_ = shared_.weights;
  std::span<const Step> steps_;
  const Step& step_ = steps_[0];
  const Graph& graph_ = *step_.graph;
  CommandList& commands_;
  NodeId id_ = 0;          // The node that is being lowered.
  std::vector<Row> rows_;  // Those that attention sees.
  std::vector<Place> places_;
  SharedRange places_on_device_;
  SharedRange tables_;
  std::size_t first_row_ = 0;
  std::size_t end_row_ = SIZE_MAX;
  std::size_t work_ = 0;  // Multiply-adds in the submission that is being written.
  std::vector<Value> values_;
  std::vector<Value> angles_;
  std::vector<std::uint8_t> fetched_;
};

Count activation_code(std::optional<Activation> activation);

}  // namespace sedum::vulkan
