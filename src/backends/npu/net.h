// A graph of ONNX operators with fixed shapes, as plain data. It knows nothing of the runtime, so
// it can be measured against the ceiling, and looked up on disk, before any weight is read.
#pragma once

#include <onnxruntime_c_api.h>

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"

namespace sedum::npu {

// NPUs compute in fp16, which ends at 65504. Some stop there, and give no infinity to show for it.
inline constexpr float kGreatestValue = 60000;

// Its kind is kUnsupported, which at the start declines one piece of work and leaves the others.
Error overflow();
Status check_range(std::span<const float> values);

// How a provider takes a quantised matrix.
enum class MatrixForm {
  kFloats,
  kDequantised,      // As its codes and scales, which the provider expands as it multiplies.
  kIntegerProducts,  // As int8 codes, but only against 16-bit integer activations.
};

// What differs between providers, in the operators and types that they document.
struct Dialect {
  MatrixForm matrices;
  bool is_half = false;  // It must be told to compute in fp16. The others do so unasked.
  bool has_gelu = true;
};

using Type = ONNXTensorElementDataType;
inline constexpr Type kFloat = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
inline constexpr Type kHalf = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT16;
inline constexpr Type kInt4 = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT4;
inline constexpr Type kInt8 = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT8;
inline constexpr Type kUint8 = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT8;
inline constexpr Type kUint16 = ONNX_TENSOR_ELEMENT_DATA_TYPE_UINT16;
inline constexpr Type kInt64 = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64;

// Writes floats as kFloat or kHalf, from element `first` of `out` on.
Status store_floats(std::span<const float> values, Type type, std::size_t first, std::uint8_t* out);

using Shape = std::vector<std::size_t>;
std::size_t elements(const Shape& shape);

class Net;

// A value in a net.
struct Wire {
  Net* net = nullptr;
  std::size_t id = 0;

  Shape shape() const;
  std::size_t columns() const { return shape().back(); }
};

struct Attribute {
  const char* name;
  std::vector<std::int64_t> numbers;  // ONNX takes one alone as a number, and more as a list.
  const char* text = nullptr;
};

class Net {
 public:
  using Fill = std::function<Status(std::uint8_t* out)>;

  struct Slot {
    Type type;
    Shape shape;
    Fill fill;  // Only for a constant.

    std::size_t bytes() const;
  };

  struct Operation {
    const char* kind;
    std::vector<std::size_t> inputs;
    std::size_t output;
    std::vector<Attribute> attributes;
  };

  struct Sizes {
    std::size_t constants = 0;
    std::size_t expanded = 0;  // Of the quantised constants, as floats.
    std::size_t scratch = 0;   // The most of all other values that is alive at once.
  };

  explicit Net(Dialect dialect) : dialect_(dialect) {}
  Net(const Net&) = delete;
  Net& operator=(const Net&) = delete;

  const Dialect& dialect() const { return dialect_; }
  Type arithmetic() const { return dialect_.is_half ? kHalf : kFloat; }

  // These are always f32 on the outside, and are numbered in the order of the calls.
  Wire input(Shape shape);
  void output(Wire value);

  Wire floats(std::span<const float> values, Shape shape);
  Wire number(float value) { return floats({&value, 1}, {1}); }
  Wire indices(const Shape& values);
  Wire constant(Type type, Shape shape, std::span<const std::uint8_t> bytes);
  // One that is filled only if it comes to compiling. Within a model, `label` settles its content.
  Wire deferred(Type type, Shape shape, const std::string& label, Fill fill);

  // The same operation on the same inputs gives the same wire, so siblings share their prologue.
  Wire apply(const char* kind, const std::vector<Wire>& inputs, Shape shape,
             std::vector<Attribute> attributes = {}, std::optional<Type> type = {});

  const std::vector<Slot>& slots() const { return slots_; }
  const std::vector<Operation>& operations() const { return operations_; }
  const std::vector<std::size_t>& inputs() const { return inputs_; }
  const std::vector<std::size_t>& outputs() const { return outputs_; }
  Sizes sizes() const;
  std::uint64_t fingerprint() const;

 private:
  Wire intern(std::string description, Slot slot);

  Dialect dialect_;
  std::vector<Slot> slots_;
  std::vector<Operation> operations_;
  std::vector<std::size_t> inputs_;
  std::vector<std::size_t> outputs_;
  std::map<std::string, std::size_t> ids_;  // By description.
};

// Elementwise. The operand with fewer elements is broadcast.
Wire combined(const char* kind, Wire left, Wire right);
inline Wire operator+(Wire left, Wire right) { return combined("Add", left, right); }
inline Wire operator-(Wire left, Wire right) { return combined("Sub", left, right); }
inline Wire operator*(Wire left, Wire right) { return combined("Mul", left, right); }
inline Wire operator/(Wire left, Wire right) { return combined("Div", left, right); }
inline Wire operator+(Wire left, float right) { return left + left.net->number(right); }
inline Wire operator*(Wire left, float right) { return left * left.net->number(right); }
inline Wire mapped(const char* kind, Wire x) { return x.net->apply(kind, {x}, x.shape()); }

Wire reshaped(Wire x, const Shape& shape);
Wire transposed(Wire x, const std::vector<std::int64_t>& order);
Wire sliced(Wire x, std::size_t axis, std::size_t first, std::size_t count);
Wire joined(const std::vector<Wire>& parts, std::size_t axis);
// Over the last axis, which is kept.
Wire mean(Wire x);

}  // namespace sedum::npu
