#include "backends/cpu/stages.h"

#include "backends/positions.h"

namespace sedum {

void run_any(const Stage& stage, Pass& pass) {
  std::visit([&](const auto& kind) { run_stage(kind, pass); }, stage);
}

void compute_angles(const Pass& pass) {
  pass.each_row([&](std::size_t row, const WorkerScratch& /*scratch*/) {
    const auto position = static_cast<float>(pass.step.position_of(row));
    for (std::size_t index = 0; index < pass.graph.ropes.size(); ++index) {
      write_angles(pass.graph.ropes[index], position, pass.step.context,
                   pass.space.angles[index].row(pass.base + row));
    }
  });
}

Status show(const Observer& observer, const Stage& stage, const Pass& pass) {
  const NodeId id = first_node(stage);
  std::vector<FloatRows> inputs;
  for (const NodeId input : pass.graph.nodes[id].inputs) {
    const Buffer& buffer = pass.buffer(input);
    const Node& value = pass.graph.nodes[input];
    inputs.push_back({buffer.data, pass.rows() / pass.graph.nodes[id].pace * value.pace,
                      value.columns, buffer.stride});
  }
  return observer(pass.graph.nodes[id], inputs);
}

}  // namespace sedum
