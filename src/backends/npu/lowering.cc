// Lowers a segment's nodes to a net.
#include "backends/npu/formulas.h"
#include "backends/npu/segment.h"

namespace sedum::npu {
namespace {

class Lowering {
 public:
  Lowering(const Schedule& schedule, std::size_t stage, const AcceleratorContext& context, Net& net)
      : schedule_(schedule),
        stage_(stage),
        ids_(schedule.stages[stage].nodes),
        context_(context),
        nodes_(schedule.graph.nodes),
        net_(net),
        rows_(block_rows(schedule.graph, ids_[0])) {}

  std::vector<Port> run() {
    for (const NodeId id : ids_) {
      id_ = id;
      const Wire result =
          std::visit([this](const auto& op) { return lower_if_own(op); }, nodes_[id].op);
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

  Wire input(NodeId id) {
    if (!wires_.contains(id))
      wires_[id] = take({rows_, nodes_[id].columns}, {Port::Kind::kRowsIn, id});
    return wires_[id];
  }

  // A norm, a layer or a factor can make a value that was cut off at 65504 look ordinary again.
  // The host sees those that come in or go out, and a norm's are small.
  Wire watched_input(NodeId id) {
    const Wire x = input(id);
    if (std::ranges::binary_search(ids_, id) && !leaves(id) && !nodes_[id].is<ops::Norm>())
      excess_ = excess_ ? *excess_ + excess(x) : excess(x);
    return x;
  }

  Wire vector(WeightId id, std::size_t size) const {
    return net_.floats({context_.weights.vector(id), size}, {size});
  }

  Wire affine(Wire x, std::optional<WeightId> weight, std::optional<WeightId> bias) const {
    if (weight) x = x * vector(*weight, x.columns());
    return bias ? x + vector(*bias, x.columns()) : x;
  }

  std::size_t columns() const { return nodes_[id_].columns; }

  // The schedule puts no others in a segment.
  template <typename T>
  Wire lower_if_own(const T& op) {
    if constexpr (T::kTraits.kind == OpKind::kAttention || HostOps::kHas<T> ||
                  DeclinedOps::kHas<T>) {
      return {};
    } else {
      return lower(op);
    }
  }

  Wire lower(const ops::Norm& op) {
    Wire x = reshaped(watched_input(op.input), {rows_ * columns() / op.group, op.group});
    if (op.subtracts_mean) x = x - mean(x);
    return reshaped(affine(normalised(x, op.epsilon).unit, op.weight, op.bias), {rows_, columns()});
  }

  Wire lower(const ops::Linear& op) {
    return affine(multiplied(watched_input(op.input), schedule_.graph, id_, context_), {}, op.bias);
  }

  Wire lower(const ops::Logits& op) {
    const Wire sums = lower(op.linear);
    return op.soft_cap == 0 ? sums : mapped("Tanh", sums * (1 / op.soft_cap)) * op.soft_cap;
  }

  Wire lower(const ops::Rope& op) {
    if (!angles_.contains(op.table)) {
      const std::size_t pairs = context_.model.rope_tables[op.table].pairs();
      angles_[op.table] = take({rows_, 2 * pairs}, {Port::Kind::kAngles, id_});
    }
    return with_rope(input(op.input), op.head_dim, angles_[op.table]);
  }

  Wire lower(const ops::Add& op) {
    const Wire left = input(op.left);
    return left + input(op.right);
  }

  Wire lower(const ops::Multiply& op) {
    const Wire left = watched_input(op.left);
    return left * watched_input(op.right);
  }

  Wire lower(const ops::Scale& op) {
    return watched_input(op.input) * (op.weight ? *context_.weights.vector(op.weight) : op.factor);
  }

  Wire lower(const ops::Affine& op) { return affine(watched_input(op.input), op.weight, op.bias); }
  Wire lower(const ops::Activate& op) { return activated(input(op.input), op.activation); }

  Wire lower(const ops::CausalConv& op) {
    const Tensor& taps = context_.weights.tensors[op.weight];
    Wire x = op.gates ? lower(ops::Multiply{op.input, op.gates->before}) : input(op.input);
    x = joined({take({taps.rows - 1, columns()}, {Port::Kind::kHistory, id_}), x}, 0);
    give(x, {Port::Kind::kCarried, id_});
    if (!schedule_.last_use[id_]) return x;
    x = affine(filtered(x, taps), {}, op.bias);
    if (op.activation) x = activated(x, *op.activation);
    return op.gates ? x * watched_input(op.gates->after) : x;
  }

  Wire lower(const ops::DepthwiseConv& op) {
    const Wire window = take({rows_ + op.taps - 1, columns()}, {Port::Kind::kWindow, id_});
    return affine(filtered(window, context_.weights.tensors[op.weight]), {}, op.bias);
  }

  Wire lower(const ops::Subsample& op) {
    const Node& source = nodes_[op.input];
    const std::size_t rows = (rows_ + 1) * source.row_multiplier;
    const Wire window = take({rows, source.columns}, {Port::Kind::kWindow, id_});
    std::vector<Wire> inside;
    for (std::size_t halvings = 1; source.row_multiplier >> halvings > 1; ++halvings)
      inside.push_back(take({1, 1, rows >> halvings, 1}, {Port::Kind::kInside, id_, halvings}));
    return subsampled(window, inside, op, context_.weights);
  }

  const Schedule& schedule_;
  std::size_t stage_;
  const std::vector<NodeId>& ids_;
  const AcceleratorContext& context_;
  const std::vector<Node>& nodes_;
  Net& net_;
  std::size_t rows_;
  NodeId id_ = 0;  // The node that is being lowered.
  std::map<NodeId, Wire> wires_;
  std::map<std::size_t, Wire> angles_;  // By table.
  std::optional<Wire> excess_;
  std::vector<Port> inputs_;
  std::vector<Port> outputs_;
};

}  // namespace

Result<Segment> Segment::compile(const Schedule& schedule, std::size_t stage, const Device& device,
                                 NodeCounts& tally) {
  Net net(device.kind().dialect);
  std::vector<Port> ports = Lowering(schedule, stage, device.context, net).run();
  SEDUM_ASSIGN(std::unique_ptr<Program> program, Program::compile(net, device, tally));
  return Segment(schedule.stages[stage].nodes[0], std::move(ports), std::move(program));
}

}  // namespace sedum::npu
