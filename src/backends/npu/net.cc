#include "backends/npu/net.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "base/checksum.h"

namespace sedum::npu {
namespace {

// For a value within fp16's range. Multiplying moves the exponent to fp16's bias, and makes the
// subnormals on the way; ties then go to the even neighbour.
std::uint16_t to_half(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(std::abs(value) * 0x1p-112F);
  return (std::signbit(value) ? 0x8000U : 0) | (bits + 0xFFFU + (bits >> 13 & 1)) >> 13;
}

template <typename Number>
std::string listed(const std::vector<Number>& numbers) {
  std::string text;
  for (const Number number : numbers) text += formatted("{},", number);
  return text;
}

}  // namespace

Error overflow() {
  return fail(ErrorKind::kUnsupported, "its values would overflow fp16, which NPUs compute in");
}

Status check_range(std::span<const float> values) {
  bool fits = true;
  for (const float value : values) fits &= std::abs(value) <= kGreatestValue;
  return fits ? Status() : overflow();
}

Status store_floats(std::span<const float> values, Type type, std::size_t first,
                    std::uint8_t* out) {
  SEDUM_TRY(check_range(values));
  if (type == kHalf) {
    std::ranges::transform(values, reinterpret_cast<std::uint16_t*>(out) + first, to_half);
  } else {
    std::ranges::copy(values, reinterpret_cast<float*>(out) + first);
  }
  return {};
}

std::size_t elements(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

Shape Wire::shape() const { return net->slots()[id].shape; }

std::size_t Net::Slot::bytes() const {
  const std::size_t count = elements(shape);
  if (type == kInt4) return divide_up(count, 2);
  if (type == kInt8 || type == kUint8) return count;
  return count * (type == kInt64 ? 8 : type == kFloat ? 4 : 2);
}

Wire Net::intern(std::string description, Slot slot) {
  description += formatted(" as {} {}", static_cast<int>(slot.type), listed(slot.shape));
  const auto [found, is_new] = ids_.try_emplace(std::move(description), slots_.size());
  if (is_new) slots_.push_back(std::move(slot));
  return {this, found->second};
}

Wire Net::input(Shape shape) {
  const Wire given = intern(formatted("input {}", inputs_.size()), {kFloat, std::move(shape)});
  inputs_.push_back(given.id);
  if (!dialect_.is_half) return given;
  // Core ML's provider takes a cast only if it comes after another node.
  const Wire same = apply("Reshape", {given, indices(given.shape())}, given.shape(), {}, kFloat);
  return apply("Cast", {same}, same.shape(), {{"to", {kHalf}}});
}

void Net::output(Wire value) {
  const Wire given =
      dialect_.is_half ? apply("Cast", {value}, value.shape(), {{"to", {kFloat}}}, kFloat) : value;
  // Two nodes with equal weights are one wire, but each port needs a name of its own.
  if (std::ranges::count(outputs_, given.id) + std::ranges::count(inputs_, given.id) > 0)
    return output(value * 1);
  outputs_.push_back(given.id);
}

Wire Net::floats(std::span<const float> values, Shape shape) {
  return deferred(arithmetic(), std::move(shape), formatted("{:x}", checksum(bytes_of(values))),
                  [type = arithmetic(), copy = std::vector(values.begin(), values.end())](
                      std::uint8_t* out) { return store_floats(copy, type, 0, out); });
}

Wire Net::indices(const Shape& values) {
  const std::vector<std::int64_t> wide(values.begin(), values.end());
  return constant(kInt64, {wide.size()}, bytes_of(std::span(wide)));
}

Wire Net::constant(Type type, Shape shape, Bytes bytes) {
  return deferred(type, std::move(shape), formatted("{:x}", checksum(bytes)),
                  [copy = std::vector(bytes.begin(), bytes.end())](std::uint8_t* out) {
                    std::ranges::copy(copy, out);
                    return Status();
                  });
}

Wire Net::deferred(Type type, Shape shape, const std::string& label, Fill fill) {
  return intern("constant " + label, {type, std::move(shape), std::move(fill)});
}

Wire Net::apply(const char* kind, const std::vector<Wire>& inputs, Shape shape,
                std::vector<Attribute> attributes, std::optional<Type> type) {
  Operation operation{kind, {}, slots_.size(), std::move(attributes)};
  for (const Wire& each : inputs) operation.inputs.push_back(each.id);
  std::string description = formatted("{} {}", kind, listed(operation.inputs));
  for (const auto& [name, numbers, text] : operation.attributes)
    description += formatted(" {}={}", name, text == nullptr ? listed(numbers) : text);
  const Wire result =
      intern(std::move(description), {type.value_or(arithmetic()), std::move(shape)});
  if (result.id == operation.output) operations_.push_back(std::move(operation));
  return result;
}

Net::Sizes Net::sizes() const {
  Sizes sizes;
  for (const Slot& slot : slots_) sizes.constants += slot.fill ? slot.bytes() : 0;
  std::vector<bool> is_computed(slots_.size());
  for (const Operation& operation : operations_) {
    is_computed[operation.output] =
        std::ranges::any_of(operation.inputs, [&](std::size_t id) { return !slots_[id].fill; });
    if (!is_computed[operation.output]) sizes.expanded += slots_[operation.output].bytes();
  }

  // Going backwards, a value comes alive at its last use, and dies where it is made.
  std::vector<bool> is_alive(slots_.size());
  std::size_t alive = 0;
  const auto use = [&](std::size_t id) {
    if (is_computed[id] && !is_alive[id]) alive += slots_[id].bytes();
    is_alive[id] = is_computed[id];
  };
  std::ranges::for_each(outputs_, use);
  for (std::size_t index = operations_.size(); index-- > 0;) {
    const Operation& operation = operations_[index];
    std::ranges::for_each(operation.inputs, use);
    sizes.scratch = std::max(sizes.scratch, alive);
    if (is_alive[operation.output]) alive -= slots_[operation.output].bytes();
  }
  // A provider keeps its own copies of what it is given.
  for (const std::size_t id : inputs_) sizes.scratch += slots_[id].bytes();
  return sizes;
}

std::uint64_t Net::fingerprint() const {
  std::string text = listed(outputs_);
  for (const auto& [description, id] : ids_) text += formatted("\n{} {}", id, description);
  return checksum(bytes_of(text));
}

Wire combined(const char* kind, Wire left, Wire right) {
  const auto extent = [](Wire x) { return std::pair(elements(x.shape()), x.shape().size()); };
  return left.net->apply(kind, {left, right},
                         (extent(left) < extent(right) ? right : left).shape());
}

Wire reshaped(Wire x, const Shape& shape) {
  return x.shape() == shape ? x : x.net->apply("Reshape", {x, x.net->indices(shape)}, shape);
}

Wire transposed(Wire x, const std::vector<std::int64_t>& order) {
  Shape shape;
  for (const std::int64_t axis : order) shape.push_back(x.shape()[axis]);
  return x.net->apply("Transpose", {x}, std::move(shape), {{"perm", order}});
}

Wire sliced(Wire x, std::size_t axis, std::size_t first, std::size_t count) {
  Shape shape = x.shape();
  shape[axis] = count;
  Net& net = *x.net;
  return net.apply("Slice",
                   {x, net.indices({first}), net.indices({first + count}), net.indices({axis})},
                   std::move(shape));
}

Wire joined(const std::vector<Wire>& parts, std::size_t axis) {
  Shape shape = parts[0].shape();
  for (const Wire& part : std::span(parts).subspan(1)) shape[axis] += part.shape()[axis];
  return parts[0].net->apply("Concat", parts, std::move(shape),
                             {{"axis", {static_cast<std::int64_t>(axis)}}});
}

Wire mean(Wire x) {
  Shape shape = x.shape();
  shape.back() = 1;
  return x.net->apply("ReduceMean", {x, x.net->indices({shape.size() - 1})}, shape);
}

}  // namespace sedum::npu
