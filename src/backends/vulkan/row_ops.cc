// Row-wise nodes: putting them off, and doing them at last.
#include "backends/vulkan/pass.h"

namespace sedum::vulkan {
namespace {

Phase phase_of(Op op) {
  switch (op) {
    case Op::kSlice:
      return Phase::kSliced;
    case Op::kNorm:
      return Phase::kNormed;
    case Op::kAffine:
      return Phase::kAffine;
    case Op::kScale:
      return Phase::kScaled;
    case Op::kActivate:
      return Phase::kActivated;
    case Op::kRope:
      return Phase::kTurned;
    default:
      return Phase::kCombined;
  }
}

}  // namespace

Count activation_code(std::optional<Activation> activation) {
  // In the order of Activation.
  constexpr std::array<Count, 6> kCodes = {kBySilu, kByGelu,      kBySigmoid,
                                           kByTanh, kByExactGelu, kByRelu};
  return activation ? kCodes[static_cast<std::size_t>(*activation)] : kLinearly;
}

Value Pass::put_off(const Node& node) {
  const Phase phase = phase_of(node.op);
  // A sum or a product goes on from whichever side has work that it can take along.
  const bool is_turned_about = node.inputs.size() > 1 && input(node, 0).phase == Phase::kStored &&
                               input(node, 1).phase < Phase::kCombined;
  Value& given = input(node, is_turned_about ? 1 : 0);
  const bool goes_on = node.op == Op::kRope ? given.suits_heads(node.group) && given.rope == nullptr
                       : node.op == Op::kAffine ? given.phase < Phase::kNormed
                                                : given.phase < phase;
  Value value = goes_on ? given : stored(given);
  value.prepared.reset();
  value.phase = phase;
  switch (node.op) {
    case Op::kSlice:
      value.first_column = node.index;
      value.columns = node.columns;
      break;
    case Op::kNorm:
      value.norm = &node;
      [[fallthrough]];
    case Op::kAffine:
      value.weight = node.weight;
      value.bias = node.bias;
      break;
    case Op::kScale:
      value.scale = node.weight ? *weights_.vector(node.weight) : node.scale;
      break;
    case Op::kActivate:
      value.activation = node.activation;
      break;
    case Op::kRope:
      value.rope = &node;
      break;
    default: {
      const bool overlays = node.op == Op::kOverlay;
      const Value other =
          overlays ? overlay_rows(node) : stored(input(node, is_turned_about ? 0 : 1));
      value.combination = overlays ? kUnlessOther : node.op == Op::kAdd ? kPlusOther : kTimesOther;
      value.other = other.data;
      value.other_stride = other.stride;
    }
  }
  return value;
}

// All but its outputs.
Dispatch Pass::rows_dispatch(const Value& value, int form, std::size_t width) const {
  const std::size_t group = value.norm == nullptr ? value.columns : value.norm->group;
  const int norm = value.norm == nullptr ? kNoNorm : value.norm->centres ? kLayerNorm : kRmsNorm;
  const RowsCall call{.source_stride = count(value.stride),
                      .other_stride = count(value.other_stride),
                      .result_stride = count(width),
                      .group = count(group),
                      .width = count(group + width - value.columns),
                      .norm = count(norm),
                      .epsilon = value.norm == nullptr ? 0 : value.norm->epsilon,
                      .scale = value.scale,
                      .activation = activation_code(value.activation),
                      .combination = count(value.combination),
                      .hadamard_block = count(value.prepared ? value.prepared->hadamard_block : 0)};
  return {.kernel = {Shader::kRows, {count(form)}},
          .call = words_of(call),
          .bindings = {live(value), value.other ? live(value.other, value.other_stride) : Range(),
                       on_device_.vector(value.weight), on_device_.vector(value.bias)},
          .outputs = 5,
          .groups = {value.columns / group, live_rows(value.rows), 1}};
}

void Pass::store(const Value& value, Range result) {
  if (value.rope != nullptr) return turn(value, result);
  Dispatch dispatch = rows_dispatch(value, kAsFloats, value.columns);
  dispatch.bindings[5] = result;
  script_.add(dispatch);
}

Value& Pass::stored(Value& value) {
  if (value.phase == Phase::kStored) return value;
  const Value result = fresh(value.rows, value.columns);
  store(value, live(result));
  return value = result;
}

}  // namespace sedum::vulkan
