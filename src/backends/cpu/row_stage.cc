// Row-wise nodes that no heavy operation took in. Each row goes through all of them while it is in
// the cache.
#include <cstring>

#include "backends/cpu/stages.h"
#include "backends/positions.h"
#include "backends/sound_tower.h"

namespace sedum {
namespace {

// Computes one row of one node. `out` may be the same memory as any input.
struct RowOp {
  const Pass& pass;
  const WorkerScratch& scratch;
  std::size_t row;
  std::size_t columns;
  float* out;
  const Kernels& kernels = pass.kernels;
  const StepInput& given = pass.step.input;

  const float* row_of(NodeId input) const { return pass.buffer(input).row(row); }
  const float* vector(std::optional<WeightId> id) const { return pass.weights.vector(id); }
  void copy(const float* values) const { std::memmove(out, values, columns * sizeof(float)); }
  void clear() const { std::fill_n(out, columns, 0.0F); }

  void operator()(const ops::TokenEmbedding& op) const {
    const std::optional<std::size_t> index = given.row_in(op, row);
    if (!index) return clear();
    pass.host_rows(scratch).gather(pass.weights.tensors[op.table], *index, out);
  }

  void operator()(const ops::PositionEmbedding& op) const {
    pass.host_rows(scratch).gather(pass.weights.tensors[op.table],
                                   op.first_row + given.position_of(row), out);
  }

  void operator()(const ops::ResizedPositionEmbedding& op) const {
    clear();
    for (const auto [source, weight] : resized_position(given.position + row, given.grid, op.side))
      kernels.affine(vector(op.table) + source * columns, 0, weight, nullptr, out, columns, out);
  }

  void operator()(const ops::GridPositionEmbedding& op) const {
    clear();
    for (const auto [source, weight] : grid_position(op, given.position + row, given.grid)) {
      pass.host_rows(scratch).gather(pass.weights.tensors[op.table], source, scratch.row);
      kernels.affine(scratch.row, 0, weight, nullptr, out, columns, out);
    }
  }

  void operator()(const ops::DistanceSinusoids& op) const {
    write_sinusoids(op, given.position + row, {out, columns});
  }

  void operator()(const ops::RelativePositions& op) const {
    const float distance = static_cast<float>(pass.state().encoder_rows - 1) -
                           static_cast<float>(given.position + row);
    write_relative_position(distance, pass.model.rope_tables[op.rope_table].frequencies, out);
  }

  void operator()(const ops::FloatInput& /*op*/) const {
    const std::size_t start = (given.position + row) * columns;
    if (start >= given.values.size()) return clear();
    copy(&given.values[start]);
  }

  void operator()(const ops::InjectRows& op) const {
    copy(given.is_placeholder(row) ? given.injected_rows[row] : row_of(op.input));
  }

  void operator()(const ops::Output& op) const {
    std::copy_n(row_of(op.input), columns, pass.step.output.values + row * columns);
  }

  void operator()(const ops::Norm& op) const {
    for (std::size_t start = 0; start < columns; start += op.group)
      pass.apply_norm(op, row_of(op.input) + start, out + start);
  }

  void operator()(const ops::Rope& op) const {
    for (std::size_t start = 0; start < columns; start += op.head_dim)
      pass.apply_rope(op, row, row_of(op.input) + start, out + start);
  }

  void operator()(const ops::Affine& op) const {
    kernels.affine(row_of(op.input), 0, 1, vector(op.weight), vector(op.bias), columns, out);
  }

  void operator()(const ops::Add& op) const {
    kernels.add(row_of(op.left), row_of(op.right), columns, out);
  }

  void operator()(const ops::Multiply& op) const {
    kernels.scale(row_of(op.left), 1, row_of(op.right), columns, out);
  }

  void operator()(const ops::Scale& op) const {
    kernels.scale(row_of(op.input), op.weight ? *vector(op.weight) : op.factor, nullptr, columns,
                  out);
  }

  void operator()(const ops::Clamp& op) const {
    kernels.clamp(row_of(op.input), *vector(op.least), *vector(op.greatest), columns, out);
  }

  void operator()(const ops::Slice& op) const { copy(row_of(op.input) + op.first_column); }

  void operator()(const ops::Concatenate& op) const {
    float* next = out;
    for (const NodeId part : op.parts)
      next = std::copy_n(row_of(part), pass.graph.nodes[part].columns, next);
  }

  void operator()(const ops::RepeatColumns& op) const {
    const std::size_t given_columns = pass.graph.nodes[op.input].columns;
    const std::size_t times = columns / given_columns;
    for (std::size_t column = 0; column < given_columns; ++column)
      std::fill_n(out + column * times, times, float{row_of(op.input)[column]});
  }

  void operator()(const ops::Activate& op) const {
    kernels.activate(op.activation, row_of(op.input), nullptr, columns, out);
  }
};

}  // namespace

void run_stage(const RowStage& stage, Pass& pass) {
  pass.each_row([&](std::size_t row, const WorkerScratch& scratch) {
    for (const NodeId id : stage.nodes) {
      const Node& node = pass.graph.nodes[id];
      visit_kinds<OpKind::kRowWise>(
          node.op, RowOp{pass, scratch, row, node.columns, pass.buffer(id).row(row)});
    }
  });
}

}  // namespace sedum
