// The nodes that the host does, as it lays out the next net's input. They look rows up, move or
// pool them, which costs no more than copying them to the device would. The tables stay in the
// file.
#include "backends/host_rows.h"
#include "backends/npu/job.h"
#include "backends/positions.h"

namespace sedum::npu {
namespace {

void add_times(const float* values, float weight, std::span<float> sum) {
  for (float& value : sum) value += weight * *values++;
}

// Computes one row of one node. `out` starts as zeros.
struct HostOp {
  const Job& job;
  std::size_t row;
  std::span<float> out;
  const StepInput& given = job.step.input;

  void copy(const float* values) const { std::copy_n(values, out.size(), out.begin()); }

  void look_up(WeightId id, std::size_t index) const {
    const AcceleratorContext& context = job.device.context;
    const Tensor& table = context.weights.tensors[id];
    std::vector<std::uint8_t> fetched(HostRows::fetched_bytes(table));
    std::vector<float> padded(padded_width(table.columns));
    HostRows{context.kernels, &context.pager, fetched.data()}.gather(table, index, padded.data());
    copy(padded.data());
  }

  void operator()(const ops::TokenEmbedding& op) const {
    if (const auto index = given.row_in(op, row)) look_up(op.table, *index);
  }

  void operator()(const ops::PositionEmbedding& op) const {
    look_up(op.table, op.first_row + given.position_of(row));
  }

  void operator()(const ops::ResizedPositionEmbedding& op) const {
    for (const auto [source, weight] : resized_position(row, given.grid, op.side))
      add_times(job.device.context.weights.vector(op.table) + source * out.size(), weight, out);
  }

  void operator()(const ops::RelativePositions& op) const {
    const float distance = static_cast<float>(job.step.rows() - 1) - static_cast<float>(row);
    write_relative_position(distance, job.model.rope_tables[op.rope_table].frequencies, out.data());
  }

  void operator()(const ops::FloatInput& /*op*/) const {
    if (row * out.size() < given.values.size()) copy(&given.values[row * out.size()]);
  }

  void operator()(const ops::InjectRows& op) const {
    copy(given.is_placeholder(row) ? given.injected_rows[row] : job.row(op.input, row));
  }

  void operator()(const ops::Output& op) const { copy(job.row(op.input, row)); }
  void operator()(const ops::Slice& op) const { copy(job.row(op.input, row) + op.first_column); }

  void operator()(const ops::Unfold& op) const {
    for (std::size_t tap = 0; tap < op.taps; ++tap) {
      // An index that has wrapped below zero is past the end too.
      const std::size_t source = row * op.stride + tap - op.taps / 2;
      if (source >= job.rows(op.input)) continue;
      const float* values = job.row(op.input, source);
      for (std::size_t column = tap; column < out.size(); column += op.taps)
        out[column] = *values++;
    }
  }

  void operator()(const ops::PoolSquares& op) const {
    const std::size_t count = op.side * op.side;
    for (std::size_t member = 0; member < count; ++member) {
      const float* cell = job.row(op.input, patch_in_square(row, member, given.grid, op.side));
      if (op.averages) {
        add_times(cell, 1 / static_cast<float>(count), out);
      } else {
        std::copy_n(cell, out.size() / count, &out[member * out.size() / count]);
      }
    }
  }

  void operator()(const ops::PoolSequences& op) const {
    const Sequence& sequence = given.sequences[row];
    pool_rows(op.pooling,
              {job.row(op.input, sequence.first), sequence.size(), out.size(), out.size()},
              sequence.unpooled, out.data());
  }
};

}  // namespace

Status gather(NodeId id, Job& job) {
  const Node& node = job.graph.nodes[id];
  SEDUM_TRY(job.make_value(id));
  std::ranges::fill(job.filled(id), 0.0F);
  const auto compute = [&]<typename T>(const T& op) {
    if constexpr (HostOps::kHas<T>) {
      for (std::size_t row = 0; row < job.rows(id); ++row)
        HostOp{job, row, {job.row(id, row), node.columns}}(op);
    }
  };
  std::visit(compute, node.op);
  return check_weights_were_read(&job.device.context.pager);
}

}  // namespace sedum::npu
