#include "backends/cpu/stages.h"

#include "backends/positions.h"

namespace sedum {

void run_any(const Stage& stage, Pass& pass) {
  std::visit([&](const auto& kind) { run_stage(kind, pass); }, stage);
}

void compute_angles(const Pass& pass) {
  pass.each_row([&](std::size_t row, const WorkerScratch& /*scratch*/) {
    const auto position = static_cast<float>(pass.step.input.position_of(row));
    for (std::size_t index = 0; index < pass.model.rope_tables.size(); ++index) {
      write_angles(pass.model.rope_tables[index], position, pass.step.input.context,
                   pass.space.angles[index].row(pass.base + row));
    }
  });
}

Status show(const Observer& observer, const Stage& stage, const Pass& pass) {
  const NodeId id = first_node(stage);
  const std::size_t step_rows = pass.rows() / pass.graph.nodes[id].row_multiplier;
  return observer(pass.graph, id, [&](NodeId input) -> FloatRows {
    const Buffer buffer = pass.buffer(input);
    const Node& value = pass.graph.nodes[input];
    return {buffer.data, step_rows * value.row_multiplier, value.columns, buffer.stride};
  });
}

}  // namespace sedum
