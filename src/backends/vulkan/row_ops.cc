// Row-wise nodes: deferring them, and doing them at last.
#include "backends/vulkan/pass.h"

namespace sedum::vulkan {

Count activation_code(std::optional<Activation> activation) {
  // In the order of Activation.
  constexpr std::array<Count, 6> kCodes = {kBySilu, kByGelu,      kBySigmoid,
                                           kByTanh, kByExactGelu, kByRelu};
  return activation ? kCodes[static_cast<std::size_t>(*activation)] : kLinearly;
}

// The input, ready to have this phase added to its work. If that cannot follow the work that it
// has, that is done first.
Value Pass::deferring(NodeId input, Phase phase, bool can_follow) {
  Value value = can_follow ? values_[input] : stored(values_[input]);
  value.prepared.reset();
  value.phase = phase;
  return value;
}

Value Pass::lower(const ops::Slice& op) {
  Value value = deferring(op.input, Phase::kSliced);
  value.first_column = op.first_column;
  value.columns = node().columns;
  return value;
}

Value Pass::lower(const ops::Norm& op) {
  Value value = deferring(op.input, Phase::kNormed);
  value.norm = &op;
  value.weight = op.weight;
  value.bias = op.bias;
  return value;
}

// It takes the place of a norm's own weight and bias, so it cannot follow one.
Value Pass::lower(const ops::Affine& op) {
  Value value = deferring(op.input, Phase::kAffine, values_[op.input].phase < Phase::kNormed);
  value.weight = op.weight;
  value.bias = op.bias;
  return value;
}

Value Pass::lower(const ops::Scale& op) {
  Value value = deferring(op.input, Phase::kScaled);
  value.scale = op.weight ? *weights_.vector(op.weight) : op.factor;
  return value;
}

Value Pass::lower(const ops::Activate& op) {
  Value value = deferring(op.input, Phase::kActivated);
  value.activation = op.activation;
  return value;
}

Value Pass::lower(const ops::Rope& op) {
  const Value& given = values_[op.input];
  Value value =
      deferring(op.input, Phase::kRoped, given.suits_heads(op.head_dim) && given.rope == nullptr);
  value.rope = &op;
  return value;
}

// A sum or a product goes on from whichever side has work that it can take along.
Value Pass::combine(NodeId left, NodeId right, int combination) {
  if (values_[left].phase == Phase::kStored && values_[right].phase < Phase::kCombined)
    std::swap(left, right);
  Value value = deferring(left, Phase::kCombined);
  const Value& other = stored(values_[right]);
  value.combination = combination;
  value.other = other.data;
  value.other_stride = other.stride;
  return value;
}

Value Pass::lower(const ops::InjectRows& op) {
  Value value = deferring(op.input, Phase::kCombined);
  const Value other = injected_rows();
  value.combination = kUnlessOther;
  value.other = other.data;
  value.other_stride = other.stride;
  return value;
}

// All but its outputs.
Dispatch Pass::rows_dispatch(const Value& value, int form, std::size_t width) const {
  const std::size_t group = value.norm == nullptr ? value.columns : value.norm->group;
  const int norm = value.norm == nullptr        ? kNoNorm
                   : value.norm->subtracts_mean ? kLayerNorm
                                                : kRmsNorm;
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
  if (value.rope != nullptr) return apply_rope(value, result);
  Dispatch dispatch = rows_dispatch(value, kAsFloats, value.columns);
  dispatch.bindings[5] = result;
  commands_.add(dispatch);
}

Value& Pass::stored(Value& value) {
  if (value.phase == Phase::kStored) return value;
  const Value result = fresh(value.rows, value.columns);
  store(value, live(result));
  return value = result;
}

}  // namespace sedum::vulkan
