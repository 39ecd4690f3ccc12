#include "backends/npu/segment.h"

#include "backends/positions.h"

namespace sedum::npu {
namespace {

// Rows outside the input are zeros. In these two, an index that has wrapped below zero is past the
// end too.
void fill_window(const Node& node, std::size_t first, const Job& job, std::span<float> out) {
  const NodeId source = node.inputs[0];
  const Node& given = job.graph.nodes[source];
  const auto* conv = node.as<ops::DepthwiseConv>();
  std::size_t row = conv != nullptr ? first - conv->taps / 2 : (first - 1) * given.row_multiplier;
  std::ranges::fill(out, 0.0F);
  for (std::size_t start = 0; start < out.size(); start += given.columns, ++row) {
    if (row < job.rows(source)) std::copy_n(job.row(source, row), given.columns, &out[start]);
  }
}

void fill_inside(const Port& port, std::size_t first, const Job& job, std::span<float> out) {
  const Node& frames = job.graph.nodes[job.graph.nodes[port.node].inputs[0]];
  const std::size_t end =
      divide_up(job.step.input.values.size() / frames.columns, std::size_t{1} << port.halvings);
  std::size_t row = (first - 1) * (frames.row_multiplier >> port.halvings);
  for (float& weight : out) weight = row++ < end ? 1 : 0;
}

// Where a port's floats lie for the block that starts at row `first`. `own` is its own room, if it
// needs any.
float* place_of(const Port& port, std::size_t first, const Job& job, std::span<float> own) {
  const Node& node = job.graph.nodes[port.node];
  switch (port.kind) {
    case Port::Kind::kRowsIn:
    case Port::Kind::kRowsOut:
      return job.row(port.node, first);
    case Port::Kind::kAngles: {
      const std::size_t table = node.as<ops::Rope>()->table;
      return job.angles[table].get() + first * 2 * job.model.rope_tables[table].pairs();
    }
    case Port::Kind::kWindow:
      fill_window(node, first, job, own);
      break;
    case Port::Kind::kInside:
      fill_inside(port, first, job, own);
      break;
    case Port::Kind::kHistory: {
      const RecurrentState& state = job.state.recurrences();
      const std::size_t index = node.as<ops::CausalConv>()->state;
      std::copy_n(first == 0 ? state.before(index) : state.after(index), own.size(), own.begin());
      break;
    }
    default:
      break;
  }
  return own.data();
}

// After a block with `count` rows that are not padding.
Status collect(const Port& port, const float* values, std::size_t count, const Job& job) {
  const Node& node = job.graph.nodes[port.node];
  if (port.kind == Port::Kind::kExcess) {
    const bool fits = std::all_of(values, values + count, [](float each) { return each <= 0; });
    return fits ? Status() : overflow();
  }
  if (port.kind != Port::Kind::kCarried) return {};
  const std::size_t index = node.as<ops::CausalConv>()->state;
  const std::size_t carried = job.model.recurrent_states[index];
  SEDUM_TRY(check_range({values, count * node.columns + carried}));
  std::copy_n(values + count * node.columns, carried, job.state.recurrences().after(index));
  return {};
}

// Makes the job's angles for a RoPE node, unless it has them: cosines, then sines, for each row.
Status gather_angles(NodeId id, Job& job) {
  const std::size_t index = job.graph.nodes[id].as<ops::Rope>()->table;
  if (job.angles[index]) return {};
  const RopeTable& table = job.model.rope_tables[index];
  const std::size_t pairs = table.pairs();
  SEDUM_ASSIGN(job.angles[index], job.device.scratch.take(job.padded_rows(id) * 2 * pairs));
  float* out = job.angles[index].get();
  for (std::size_t row = 0; row < job.padded_rows(id); ++row, out += 2 * pairs) {
    const Coordinates place =
        row < job.rows(id) ? job.step.input.coordinates_of(row) : Coordinates{};
    write_angles(table, place, job.step.input.context, out);
  }
  return {};
}

}  // namespace

Status Segment::run(Job& job) const {
  std::vector<Floats> own(ports_.size());
  for (std::size_t index = 0; index < ports_.size(); ++index) {
    const Port& port = ports_[index];
    if (port.kind == Port::Kind::kRowsOut) {
      SEDUM_TRY(job.make_value(port.node));
    } else if (port.kind == Port::Kind::kAngles) {
      SEDUM_TRY(gather_angles(port.node, job));
    } else if (port.kind != Port::Kind::kRowsIn) {
      SEDUM_ASSIGN(own[index], job.device.scratch.take(program_->port_floats(index)));
    }
  }

  const std::size_t rows = job.rows(first_);
  const std::size_t block = block_rows(job.graph, first_);
  std::vector<float*> places(ports_.size());
  for (std::size_t first = 0; first < rows; first += block) {
    for (std::size_t index = 0; index < ports_.size(); ++index) {
      const std::span room(own[index].get(), own[index] ? program_->port_floats(index) : 0);
      places[index] = place_of(ports_[index], first, job, room);
    }
    SEDUM_TRY(program_->run(job.step, places));
    for (std::size_t index = 0; index < ports_.size(); ++index)
      SEDUM_TRY(collect(ports_[index], places[index], std::min(block, rows - first), job));
  }
  return {};
}

}  // namespace sedum::npu
