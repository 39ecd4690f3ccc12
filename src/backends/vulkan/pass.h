// Turns a graph's nodes into a script, for the rows of one step or of several.
//
// Row-wise nodes are fused by putting them off. A value is stored rows and the work still to be
// done to them, and whatever reads it does that work on the way in, if it can. So a gated MLP's
// activation, product, rotation and rounding are one dispatch.
#pragma once

#include "backends/host_rows.h"
#include "backends/vulkan/device_weights.h"
#include "backends/vulkan/script.h"
#include "backends/vulkan/states.h"

namespace sedum::vulkan {

// What is the same for every step.
struct Fixture {
  const AcceleratorSetting& setting;
  const Device& device;
  const DeviceWeights& weights;
  const States& states;
  const std::vector<std::vector<NodeId>>& readers;  // Of each node.
};

// In the order that they can be done in. Only attention does the last, and only after a norm.
enum class Phase { kStored, kSliced, kNormed, kAffine, kScaled, kActivated, kCombined, kTurned };

// A linear layer's input, in the form that its weights take.
struct Prepared {
  int form;
  const float* smoothing;
  std::size_t hadamard_block;
  std::size_t first_row;
  Held floats;
  Held codes;
  Held scales;
};

struct Value {
  Held data;
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::size_t stride = 0;  // In floats, as is the next.
  std::size_t first_column = 0;

  Phase phase = Phase::kStored;
  const Node* norm = nullptr;
  const Node* rope = nullptr;
  std::optional<WeightId> weight;
  std::optional<WeightId> bias;
  float scale = 1;
  std::optional<Activation> activation;
  int combination = kAlone;
  Held other;
  std::size_t other_stride = 0;

  std::optional<Prepared> prepared;  // For the last linear layer that read it.

  bool is_normed_in_groups() const { return norm != nullptr && norm->group != columns; }
  // Whether shaders/heads.comp can do all the work.
  bool suits_heads(std::size_t head_dim) const {
    return (phase <= Phase::kNormed || phase == Phase::kTurned) &&
           (norm == nullptr || (norm->group == head_dim && !norm->centres && !bias)) &&
           (rope == nullptr || rope->group == head_dim);
  }
};

class Pass {
 public:
  // With several steps, each is a few tokens of a different state.
  Pass(const Fixture& fixture, std::span<const Step> steps, Script& script);

  void write();

 private:
  struct Row {
    const Step* step;
    std::size_t index;  // Within it.
  };

  // pass.cc
  void add_node(NodeId id);
  Value computed(NodeId id);
  void copy_taps(NodeId id);
  void keep_only_wanted_rows();
  // Parts heavy work among submissions.
  using RunWriter = std::function<void(std::size_t first, std::size_t rows)>;
  void in_runs(std::size_t rows, std::size_t row_macs, const RunWriter& write_run);
  Value& input(const Node& node, std::size_t index) { return values_[node.inputs[index]]; }
  Value fresh(std::size_t rows, std::size_t columns);
  // These leave out the rows that no longer matter.
  std::size_t live_rows(std::size_t rows) const { return std::min(rows, end_row_) - first_row_; }
  Range live(const Held& data, std::size_t stride) const {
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
  Value source(const Node& node);
  Value overlay_rows(const Node& node);
  const Value& angles(std::size_t table);
  Held pooling_terms();
  HostRows host_rows();

  // row_ops.cc
  Value put_off(const Node& node);
  Value& stored(Value& value);
  Dispatch rows_dispatch(const Value& value, int form, std::size_t width) const;
  void store(const Value& value, Range result);

  // products.cc
  const Prepared& prepare(Value& value, const Tensor& weight);
  void multiply(const Node& node, Range addend, Range result);
  Value linear(NodeId id);
  void head(const Node& node);
  void finish_logits(const Node& node, Row row, const float* made, const float* rotated);

  // attention.cc
  struct Heads {
    CacheCall cache;
    Kernel kernel;
    Range factors;
    bool are_keys = false;
    std::size_t result_floats = 0;  // For each, unless they join the cache.
  };
  void write_heads(const Value& value, const Heads& heads, Range result);
  void turn(const Value& value, Range result);
  CacheCall cache_call(const Node& node) const;
  std::size_t blocks_seen(const Node& node) const;
  Value attend(const Node& node, Range queries, Range keys, Range values);
  Value attention(NodeId id);

  // neighbours.cc
  Value convolve(const Node& node);
  Value delta_rule(const Node& node);
  Value from_neighbours(const Node& node);
  Value subsample(const Node& node);
  Value gather_neighbours(int operation, const Value& x, NeighboursCall call, std::size_t rows,
                          std::array<Range, 3> more);

  const Fixture& fixture_;
  const ModelSpec& graph_ = fixture_.setting.graph;
  const Weights& weights_ = fixture_.setting.weights;
  const DeviceWeights& on_device_ = fixture_.weights;
  std::span<const Step> steps_;
  const Step& step_ = steps_[0];
  Script& script_;
  std::vector<Row> rows_;  // That attention sees: tokens, patches or stretches of sound.
  std::vector<Place> places_;
  Held places_on_device_;
  Held tables_;
  std::size_t first_row_ = 0;
  std::size_t end_row_ = SIZE_MAX;
  std::size_t work_ = 0;  // Multiply-adds in the submission that is being written.
  std::optional<NodeId> last_writer_;
  std::vector<Value> values_;
  std::vector<Value> angles_;
  std::vector<std::uint8_t> fetched_;
};

Count activation_code(std::optional<Activation> activation);

}  // namespace sedum::vulkan
