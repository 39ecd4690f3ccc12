#include "convert/backward.h"

#include <algorithm>
#include <cmath>

#include "backends/positions.h"
#include "convert/backward_pass.h"

namespace sedum {

bool Tape::keeps_inputs_of(const Node& node) {
  return node.kind() != OpKind::kRowWise ||
         OpList<ops::Norm, ops::Multiply, ops::Activate>::has(node.op);
}

Status Tape::record(NodeId id, const FloatRows& value) {
  if (!entries_.try_emplace(id, Entry{size_, value.rows, value.columns}).second) return {};
  const Matrix copy = Matrix::copy_of(value);
  const Bytes bytes = bytes_of(std::span(copy.values));
  return file_.write_at(std::exchange(size_, size_ + bytes.size()), bytes);
}

Matrix Tape::read(NodeId id) {
  const Entry& entry = entries_.at(id);
  Matrix value{entry.rows, entry.columns};
  const std::span out(reinterpret_cast<std::uint8_t*>(value.values.data()),
                      value.values.size() * sizeof(float));
  if (!read_exactly(file_.descriptor(), entry.offset, out))
    status_ = fail(ErrorKind::kIo, "cannot read a file beside {}", file_.path());
  return value;
}

Status BackwardPass::run(Matrix gradient) {
  gradients_.emplace(graph_.nodes.back().matmul()->input, std::move(gradient));
  while (!gradients_.empty()) {
    const auto last = gradients_.extract(std::prev(gradients_.end()));
    SEDUM_TRY(observers_.on_value(last.key(), last.mapped()));
    std::visit([&](const auto& op) { propagate(op, last.mapped()); }, graph_.nodes[last.key()].op);
    SEDUM_TRY(tape_.status());
    SEDUM_TRY(status_);
  }
  return {};
}

Matrix& BackwardPass::gradient_of(NodeId id) {
  if (!gradients_.contains(id)) gradients_.emplace(id, Matrix{rows_, graph_.nodes[id].columns});
  return gradients_.at(id);
}

void BackwardPass::add_to(NodeId id, const Matrix& gradient, float factor) {
  add_scaled(gradient.row(0), factor, gradient.values.size(), gradient_of(id).row(0));
}

void BackwardPass::through_product(const ProductGradient& product, const Tensor& weight,
                                   Matrix& sums) {
  if (!status_.ok()) return;
  status_ = observers_.on_product(product);
  apply_transposed(product.gradient, weight, tools_, sums);
}

Matrix BackwardPass::times(Matrix left, const Matrix& right) const {
  tools_.kernels.scale(left.row(0), 1, right.row(0), left.values.size(), left.row(0));
  return left;
}

Matrix BackwardPass::activated(Activation activation, Matrix values) const {
  tools_.kernels.activate(activation, values.row(0), nullptr, values.values.size(), values.row(0));
  return values;
}

// By central differences, which serve every activation and are right to three digits.
Matrix BackwardPass::slopes(Activation activation, Matrix values) const {
  constexpr float kStep = 1.0F / 64;
  std::vector<float> below(values.columns);
  for (std::size_t row = 0; row < values.rows; ++row) {
    float* above = values.row(row);
    for (std::size_t column = 0; column < below.size(); ++column) {
      below[column] = above[column] - kStep;
      above[column] += kStep;
    }
    for (float* side : {above, below.data()})
      tools_.kernels.activate(activation, side, nullptr, below.size(), side);
    for (std::size_t column = 0; column < below.size(); ++column)
      above[column] = (above[column] - below[column]) / (2 * kStep);
  }
  return values;
}

void BackwardPass::propagate(const ops::InjectRows& op, const Matrix& gradient) {
  add_to(op.input, gradient);
}

// A change along the input itself is normalised away, and so is a shift if the mean is subtracted.
void BackwardPass::propagate(const ops::Norm& op, const Matrix& gradient) {
  const Kernels& kernels = tools_.kernels;
  const auto size = static_cast<float>(op.group);
  const auto centre = [&](float* values) {
    const float mean = op.subtracts_mean ? kernels.sum(values, op.group) / size : 0;
    kernels.affine(values, -mean, 1, nullptr, nullptr, op.group, values);
  };
  Matrix inputs = tape_.read(op.input);
  Matrix& sums = gradient_of(op.input);
  std::vector<float> own(op.group);
  for (std::size_t start = 0; start < inputs.values.size(); start += op.group) {
    float* input = &inputs.values[start];
    kernels.scale(&gradient.values[start], 1, weights_.vector(op.weight), op.group, own.data());
    centre(input);
    centre(own.data());
    const float mean_square = kernels.sum_squares(input, op.group) / size + op.epsilon;
    add_scaled(input, -dot<float>(own.data(), input, op.group) / size / mean_square, op.group,
               own.data());
    add_scaled(own.data(), 1 / std::sqrt(mean_square), op.group, &sums.values[start]);
  }
}

// The transpose of a rotation turns the other way.
void BackwardPass::propagate(const ops::Rope& op, const Matrix& gradient) {
  const RopeTable& table = model_.rope_tables[op.table];
  const std::size_t pairs = table.pairs();
  const std::size_t each = pairs / table.sections;
  Matrix turned = gradient;
  std::vector<float> angles(2 * pairs);
  for (std::size_t row = 0; row < rows_; ++row) {
    write_angles(table, {row, row, row}, /*context=*/0, angles.data());
    for (float& sine : std::span(angles).subspan(pairs)) sine = -sine;
    for (std::size_t head = 0; head < turned.columns; head += op.head_dim) {
      for (std::size_t done = 0; done < pairs; done += each) {
        float* values = turned.row(row) + head + 2 * done;
        tools_.kernels.rope(values, &angles[done], &angles[pairs + done], each, values);
      }
    }
  }
  add_to(op.input, turned);
}

void BackwardPass::propagate(const ops::Affine& op, const Matrix& gradient) {
  Matrix scaled = gradient;
  for (std::size_t row = 0; row < rows_; ++row) {
    tools_.kernels.scale(scaled.row(row), 1, weights_.vector(op.weight), scaled.columns,
                         scaled.row(row));
  }
  add_to(op.input, scaled);
}

void BackwardPass::propagate(const ops::Add& op, const Matrix& gradient) {
  add_to(op.left, gradient);
  add_to(op.right, gradient);
}

void BackwardPass::propagate(const ops::Multiply& op, const Matrix& gradient) {
  add_to(op.left, times(tape_.read(op.right), gradient));
  add_to(op.right, times(tape_.read(op.left), gradient));
}

void BackwardPass::propagate(const ops::Scale& op, const Matrix& gradient) {
  add_to(op.input, gradient, op.weight ? *weights_.vector(op.weight) : op.factor);
}

void BackwardPass::propagate(const ops::Slice& op, const Matrix& gradient) {
  Matrix& sums = gradient_of(op.input);
  for (std::size_t row = 0; row < rows_; ++row)
    add_scaled(gradient.row(row), 1, gradient.columns, sums.row(row) + op.first_column);
}

void BackwardPass::propagate(const ops::RepeatColumns& op, const Matrix& gradient) {
  Matrix& sums = gradient_of(op.input);
  const std::size_t copies = gradient.columns / sums.columns;
  for (std::size_t index = 0; index < sums.values.size(); ++index)
    sums.values[index] += tools_.kernels.sum(&gradient.values[index * copies], copies);
}

void BackwardPass::propagate(const ops::Activate& op, const Matrix& gradient) {
  add_to(op.input, times(slopes(op.activation, tape_.read(op.input)), gradient));
}

void BackwardPass::propagate(const ops::Linear& op, const Matrix& gradient) {
  through_product({op.weight, 0, tape_.read(op.input), gradient}, weights_.tensors[op.weight],
                  gradient_of(op.input));
}

Status run_backward(const ModelGraphs& model, const Weights& weights, Tape& tape, Matrix gradient,
                    const Quantiser& tools, const BackwardObservers& observers) {
  return BackwardPass(model, weights, tape, gradient.rows, tools, observers)
      .run(std::move(gradient));
}

// A gradient lives from its node's last reader back to the node. The keys and values of a shared
// cache have readers that the graph does not list, so they are taken to live throughout.
std::size_t backward_bytes(const ModelGraphs& model, std::size_t rows, const Quantiser& tools) {
  constexpr std::size_t kCopies = 3;  // That a rule and an observer hold, of the widest value.
  constexpr std::size_t kExpertCopies = 8;
  const std::vector<Node>& nodes = model.decoder()->nodes;
  std::size_t live = 0;
  std::size_t most_live = 0;
  std::size_t widest = 0;
  std::size_t recurrence = 0;
  for (NodeId id = 0; id + 1 < nodes.size(); ++id) {
    live += nodes[id].columns;
    most_live = std::max(most_live, live);
    NodeIds inputs = nodes[id].inputs;
    std::ranges::sort(inputs);
    inputs.erase(std::unique(inputs.begin(), inputs.end()), inputs.end());
    for (const NodeId input : inputs)
      live -= nodes[input].readers.back() == id ? nodes[input].columns : 0;
    widest = std::max(widest, padded_width(nodes[id].columns));
    if (const auto* experts = nodes[id].as<ops::Experts>())
      most_live = std::max(most_live, live + kExpertCopies * model.weights[experts->down].columns);
    if (const auto* rule = nodes[id].as<ops::DeltaRule>()) recurrence = 6 * rule->heads.key_dim;
  }
  for (const KvCacheSpec& cache : model.kv_caches)
    most_live += cache.is_shared ? 2 * cache.heads * cache.head_dim : 0;
  const std::size_t each_thread = rows * (recurrence + kDecodedRows) + widest;
  return sizeof(float) * (rows * (most_live + kCopies * widest) + kDecodedRows * widest +
                          tools.pool.size() * each_thread);
}

}  // namespace sedum
