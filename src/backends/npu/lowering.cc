#include "backends/npu/lowering.h"

#include "backends/npu/formulas.h"
#include "backends/npu/matrices.h"

namespace sedum::npu {
namespace {

class Lowering {
 public:
  Lowering(const Schedule& schedule, std::size_t stage, const AcceleratorSetting& setting, Net& net)
      : schedule_(schedule),
        stage_(stage),
        ids_(schedule.stages[stage].nodes),
        setting_(setting),
        nodes_(setting.graph.nodes),
        net_(net),
        rows_(block_rows(setting.graph, ids_[0])) {}

  std::vector<Port> run() {
    for (const NodeId id : ids_) {
      const Wire result = lowered(id);
      wires_[id] = result;
      if (leaves(id)) give(result, {Port::Kind::kRowsOut, id});
    }
    if (excess_) give(*excess_, {Port::Kind::kExcess, ids_[0]});
    inputs_.insert(inputs_.end(), outputs_.begin(), outputs_.end());
    return std::move(inputs_);
  }

 private:
  bool leaves(NodeId id) const { return schedule_.last_use[id].value_or(0) > stage_; }

  Wire take(Shape shape, Port port) {
    inputs_.push_back(port);
    return net_.input(std::move(shape));
  }

  void give(Wire value, Port port) {
    outputs_.push_back(port);
    net_.output(value);
  }

  Wire input(const Node& node, std::size_t index = 0) {
    const NodeId id = node.inputs[index];
    if (!wires_.contains(id))
      wires_[id] = take({rows_, nodes_[id].columns}, {Port::Kind::kRowsIn, id});
    return wires_[id];
  }

  // A norm, a layer or a factor can make a value that was cut off at 65504 look ordinary again.
  // The host sees those that come in or go out, and a norm's are small.
  Wire watched_input(const Node& node, std::size_t index = 0) {
    const NodeId id = node.inputs[index];
    const Wire x = input(node, index);
    if (std::ranges::binary_search(ids_, id) && !leaves(id) && nodes_[id].op != Op::kNorm)
      excess_ = excess_ ? *excess_ + excess(x) : excess(x);
    return x;
  }

  Wire multiplied_inputs(const Node& node) {
    const Wire left = watched_input(node);
    return left * watched_input(node, 1);
  }

  Wire vector(WeightId id, std::size_t size) const {
    return net_.floats({setting_.weights.vector(id), size}, {size});
  }

  Wire biased(Wire x, const Node& node) const {
    return node.bias ? x + vector(*node.bias, x.columns()) : x;
  }

  Wire affine(Wire x, const Node& node) const {
    return biased(node.weight ? x * vector(*node.weight, x.columns()) : x, node);
  }

  Wire norm(const Node& node) {
    Wire x = reshaped(watched_input(node), {rows_ * node.columns / node.group, node.group});
    if (node.centres) x = x - mean(x);
    return reshaped(affine(normalised(x, node.epsilon).unit, node), {rows_, node.columns});
  }

  Wire linear(NodeId id) {
    const Node& node = nodes_[id];
    const Wire sums = biased(multiplied(watched_input(node), id, setting_), node);
    if (node.op != Op::kHead || node.scale == 0) return sums;
    return mapped("Tanh", sums * (1 / node.scale)) * node.scale;
  }

  Wire rope(NodeId id) {
    const Node& node = nodes_[id];
    if (!angles_.contains(node.index)) {
      const std::size_t pairs = setting_.graph.ropes[node.index].pairs();
      angles_[node.index] = take({rows_, 2 * pairs}, {Port::Kind::kAngles, id});
    }
    return turned(input(node), node.group, angles_[node.index]);
  }

  Wire convolution(NodeId id) {
    const Node& node = nodes_[id];
    const Tensor& taps = setting_.weights.tensors[*node.weight];
    const bool is_gated = node.inputs.size() > 1;
    Wire x = is_gated ? multiplied_inputs(node) : input(node);
    if (taps.rows > 1)
      x = joined({take({taps.rows - 1, node.columns}, {Port::Kind::kHistory, id}), x}, 0);
    give(x, {Port::Kind::kCarried, id});
    if (!schedule_.last_use[id]) return x;
    x = biased(filtered(x, taps), node);
    if (node.activation) x = activated(x, *node.activation);
    return is_gated ? x * watched_input(node, 2) : x;
  }

  Wire filter(NodeId id) {
    const Node& node = nodes_[id];
    const Wire window = take({rows_ + node.group - 1, node.columns}, {Port::Kind::kWindow, id});
    return biased(filtered(window, setting_.weights.tensors[*node.weight]), node);
  }

  Wire subsampling(NodeId id) {
    const Node& frames = nodes_[nodes_[id].inputs[0]];
    const std::size_t rows = (rows_ + 1) * frames.pace;
    const Wire window = take({rows, frames.columns}, {Port::Kind::kWindow, id});
    std::vector<Wire> inside;
    for (std::size_t halvings = 1; frames.pace >> halvings > 1; ++halvings)
      inside.push_back(take({1, 1, rows >> halvings, 1}, {Port::Kind::kInside, id, halvings}));
    return subsampled(window, inside, nodes_[id], setting_.weights);
  }

  Wire lowered(NodeId id) {
    const Node& node = nodes_[id];
    switch (node.op) {
      case Op::kNorm:
        return norm(node);
      case Op::kLinear:
      case Op::kHead:
        return linear(id);
      case Op::kRope:
        return rope(id);
      case Op::kConvolve:
        return convolution(id);
      case Op::kFilter:
        return filter(id);
      case Op::kSubsample:
        return subsampling(id);
      case Op::kAdd: {
        const Wire left = input(node);
        return left + input(node, 1);
      }
      case Op::kMultiply:
        return multiplied_inputs(node);
      case Op::kScale:
        return watched_input(node) *
               (node.weight ? *setting_.weights.vector(node.weight) : node.scale);
      case Op::kActivate:
        return activated(input(node), *node.activation);
      default:  // The schedule puts no other kind in a segment.
        return affine(watched_input(node), node);
    }
  }

  const Schedule& schedule_;
  std::size_t stage_;
  const std::vector<NodeId>& ids_;
  const AcceleratorSetting& setting_;
  const std::vector<Node>& nodes_;
  Net& net_;
  std::size_t rows_;
  std::map<NodeId, Wire> wires_;
  std::map<std::size_t, Wire> angles_;  // By table.
  std::optional<Wire> excess_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

}  // namespace

std::vector<Port> lower(const Schedule& schedule, std::size_t stage,
                        const AcceleratorSetting& setting, Net& net) {
  return Lowering(schedule, stage, setting, net).run();
}

}  // namespace sedum::npu
