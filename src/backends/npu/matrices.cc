// Linear layers, with each weight in the smallest form that the provider takes.
//
// Weights go over with their very codes, so for Sedum's own encodings the input is smoothed and
// transformed inside the net. Where a row can have only one scale, an int4 code times its sub-scale
// is an int8 code, which loses nothing; GGUF's encodings are then rotated and rounded to int8.
#include <bit>
#include <cmath>

#include "backends/npu/formulas.h"
#include "backends/npu/weight_reader.h"

namespace sedum::npu {
namespace {

// Both have a row for each output, which is how every provider's own layer holds its weights.
Wire times_transposed(Wire x, Wire matrix) {
  return x.net->apply("Gemm", {x, matrix}, {x.shape()[0], matrix.shape()[0]}, {{"transB", {1}}});
}

bool keeps_codes(const Tensor& weight) {
  return uses_hadamard(weight.encoding) && is_tiled(weight.encoding) && weight.residual == nullptr;
}

// What one int8 code of the reader's row stands for.
float step_of(const Tensor& weight, WeightReader& reader) {
  if (keeps_codes(weight)) return reader.row_scale();
  float peak = 0;
  for (const float value : reader.rotated()) peak = std::max(peak, std::abs(value));
  return peak / 127;
}

// Integers that span -bound..bound. A pair of these around a product is how ONNX asks for an
// integer one.
Wire through_16_bits(Wire x, float bound) {
  static constexpr std::uint16_t kZero = 32768;
  Net& net = *x.net;
  const float step = bound / (kZero - 1);
  const Wire scale = net.floats({&step, 1}, {});
  const Wire zero = net.constant(kUint16, {}, bytes_of(std::span(&kZero, 1)));
  const Wire codes = net.apply("QuantizeLinear", {x, scale, zero}, x.shape(), {}, kUint16);
  return net.apply("DequantizeLinear", {codes, scale, zero}, x.shape());
}

class Matrix {
 public:
  Matrix(Net& net, WeightId id, const AcceleratorContext& context)
      : net_(net),
        id_(id),
        weight_(context.weights.tensors[id]),
        file_(context.file),
        shape_{weight_.rows, padded_width(weight_.columns)} {}

  Wire times(Wire x, bool may_have_runs) const {
    const MatrixForm form = net_.dialect().matrices;
    if (form == MatrixForm::kFloats || is_float(weight_.encoding))
      return times_transposed(x, floats());
    if (form == MatrixForm::kIntegerProducts) return integer_product(x);
    const std::optional<RunLayout> runs = may_have_runs ? run_layout_of(weight_) : std::nullopt;
    if (!runs || uses_hadamard(weight_.encoding)) x = rotated(smoothed(x));
    return runs ? product_by_runs(x, *runs) : times_transposed(x, dequantised_rows());
  }

 private:
  using RowWriter = std::function<Status(WeightReader& reader, std::size_t row, std::uint8_t* out)>;

  // It outlives this object.
  Wire by_rows(const char* part, Type type, Shape shape, RowWriter write) const {
    return net_.deferred(
        type, std::move(shape), formatted("{} of {}", part, id_),
        [&weight = weight_, &file = file_, write = std::move(write)](std::uint8_t* out) -> Status {
          WeightReader reader(weight, file);
          for (std::size_t row = 0; row < weight.rows; ++row) {
            SEDUM_TRY(reader.seek(row));
            SEDUM_TRY(write(reader, row, out));
          }
          return {};
        });
  }

  Wire floats() const {
    const Type type = net_.arithmetic();
    return by_rows("values", type, {weight_.rows, weight_.columns},
                   [type](WeightReader& reader, std::size_t row, std::uint8_t* out) {
                     const std::span<const float> values = reader.restored();
                     return store_floats(values, type, row * values.size(), out);
                   });
  }

  // As kUint8 they are biased by 128.
  Wire byte_codes(Type type) const {
    return by_rows(
        "codes", type, shape_,
        [&weight = weight_, type](WeightReader& reader, std::size_t row, std::uint8_t* out) {
          const float step = step_of(weight, reader);
          out += row * padded_width(weight.columns);
          for (const float value : reader.rotated())
            *out++ = code_of(value, step) + (type == kUint8 ? 128 : 0);
          return Status();
        });
  }

  Wire row_steps(float factor) const {
    return by_rows(
        "steps", kFloat, {weight_.rows},
        [&weight = weight_, factor](WeightReader& reader, std::size_t row, std::uint8_t* out) {
          const float step = step_of(weight, reader) * factor;
          return store_floats({&step, 1}, kFloat, row, out);
        });
  }

  Wire dequantised_rows() const {
    return net_.apply("DequantizeLinear", {byte_codes(kInt8), row_steps(1)}, shape_,
                      {{"axis", {0}}});
  }

  Wire run_codes(Type type) const {
    return by_rows(
        "runs", type, shape_, [type](WeightReader& reader, std::size_t row, std::uint8_t* out) {
          const std::vector<std::int8_t>& codes = reader.runs().codes;
          if (type == kInt8) std::ranges::copy(codes, out + row * codes.size());
          for (std::size_t pair = 0; pair < codes.size() / 2 && type == kInt4; ++pair)
            out[row * codes.size() / 2 + pair] = (codes[2 * pair] & 15) | (codes[2 * pair + 1] & 15)
                                                                              << 4;
          return Status();
        });
  }

  // A run's floor multiplies the sum of its inputs.
  Wire product_by_runs(Wire x, RunLayout layout) const {
    const std::size_t runs = shape_[1] / layout.size;
    const auto for_each_run = [&](const char* part,
                                  std::vector<float> WeightReader::Runs::* field) {
      return by_rows(part, kFloat, {weight_.rows, runs},
                     [=](WeightReader& reader, std::size_t row, std::uint8_t* out) {
                       return store_floats(reader.runs().*field, kFloat, row * runs, out);
                     });
    };
    const Wire codes = run_codes(layout.fits_four_bits ? kInt4 : kInt8);
    const Wire steps = for_each_run("run steps", &WeightReader::Runs::steps);
    const Wire sums = times_transposed(
        x, net_.apply("DequantizeLinear", {codes, steps}, shape_,
                      {{"axis", {1}}, {"block_size", {static_cast<std::int64_t>(layout.size)}}}));
    if (!layout.has_floors) return sums;
    const std::size_t rows = x.shape()[0];
    const Wire means = reshaped(mean(reshaped(x, {rows, runs, layout.size})), {rows, runs});
    const Wire floors = for_each_run("run floors", &WeightReader::Runs::floors);
    return sums - times_transposed(means * static_cast<float>(layout.size), floors);
  }

  // Integer activations need their range in advance, which calibration could only guess at. So
  // each row is brought to a mean square of one. Over n inputs, none can then pass the root of n,
  // and no sum with weights within -1..1 can pass n.
  Wire integer_product(Wire x) const {
    static constexpr std::uint8_t kZero = 128;
    static constexpr float kStep = 1.0F / kZero;
    const auto width = static_cast<float>(shape_[1]);
    const auto [unit, rough, root] = normalised(smoothed(x), 0x1p-24F);
    const Wire input = through_16_bits(rotated(unit), std::sqrt(width));
    const Wire matrix = net_.apply(
        "DequantizeLinear",
        {byte_codes(kUint8), net_.floats({&kStep, 1}, {}), net_.constant(kUint8, {}, {&kZero, 1})},
        shape_);
    const Wire sums = through_16_bits(times_transposed(input, matrix), width);
    const Wire scaled = sums * row_steps(kZero);
    return scaled * (rough * root);
  }

  Wire smoothed(Wire x) const {
    x = x * net_.floats(smoothing_of(weight_), {weight_.columns});
    if (shape_[1] == weight_.columns) return x;
    const Shape padding{x.shape()[0], shape_[1] - weight_.columns};
    return joined({x, net_.floats(std::vector<float>(elements(padding)), padding)}, 1);
  }

  // To an NPU, the transform is cheapest as one small matrix of signs, which is symmetric. Its
  // scale comes first, since QNN cannot compile a product straight between two reshapes.
  Wire rotated(Wire x) const {
    const std::size_t block = hadamard_block_of(weight_);
    std::vector<float> signs(block * block);
    for (std::size_t index = 0; index < signs.size(); ++index)
      signs[index] = std::popcount(index / block & index % block) % 2 == 0 ? 1 : -1;
    const Wire blocks = reshaped(x, {elements(x.shape()) / block, block}) *
                        (1 / std::sqrt(static_cast<float>(block)));
    return reshaped(times_transposed(blocks, net_.floats(signs, {block, block})), x.shape());
  }

  Net& net_;
  WeightId id_;
  const Tensor& weight_;
  const Mapping& file_;
  Shape shape_;  // Of its codes.
};

// OpenVINO folds such a factor into the weights, and gets it wrong if they have blocked scales.
bool is_multiplied_by_constant(NodeId id, const Graph& graph) {
  return std::ranges::any_of(graph.nodes[id].readers, [&](NodeId index) {
    const Node& reader = graph.nodes[index];
    const auto* affine = reader.as<ops::Affine>();
    return reader.is<ops::Scale>() || reader.matmul() != nullptr ||
           (affine != nullptr && affine->weight);
  });
}

}  // namespace

Wire multiplied(Wire x, const Graph& graph, NodeId layer, const AcceleratorContext& context) {
  return Matrix(*x.net, graph.nodes[layer].matmul()->weight, context)
      .times(x, !is_multiplied_by_constant(layer, graph));
}

}  // namespace sedum::npu
