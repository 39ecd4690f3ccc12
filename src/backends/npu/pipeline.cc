#include "backends/npu/pipeline.h"

#include "backends/bundles.h"

namespace sedum::npu {
namespace {

// Of packed sequences, so that the scratch does not grow with the batch.
constexpr std::size_t kBundleRows = 8 * kBlockRows;

// With no smaller bucket, the self-test's few rows try the net that most real work will use.
std::size_t least_keys(const Graph& graph) {
  const std::size_t fixed = graph.input.fixed_attention_rows;
  return fixed > 0 ? fixed : 2 * kBlockRows;
}

}  // namespace

std::size_t prefilled_rows(const Step& step) {
  std::size_t rows = step.rows() - step.output.rows;
  while (rows > 0 && step.end_of_visible(rows - 1) > rows) --rows;
  return rows;
}

Result<std::unique_ptr<Pipeline>> Pipeline::create(Device& device, const Graph& graph) {
  SEDUM_ASSIGN(Schedule schedule, schedule_of(device.context.model, graph));
  std::unique_ptr<Pipeline> pipeline(new Pipeline(device, std::move(schedule)));
  SEDUM_TRY(pipeline->compile());
  return pipeline;
}

Pipeline::Pipeline(Device& device, Schedule schedule)
    : device_(device),
      graph_(schedule.graph),
      schedule_(std::move(schedule)),
      attention_(device, tally_, least_keys(graph_)) {}

Status Pipeline::compile() {
  for (std::size_t index = 0; index < schedule_.stages.size(); ++index) {
    const Stage& stage = schedule_.stages[index];
    const NodeId id = stage.nodes[0];
    if (stage.kind == StageKind::kSegment) {
      SEDUM_ASSIGN(Segment segment, Segment::compile(schedule_, index, device_, tally_));
      segments_.push_back(std::move(segment));
    } else if (stage.kind == StageKind::kAttention && schedule_.last_use[id]) {
      SEDUM_TRY(attention_.find(attention_.shape_for(graph_.nodes[id], 0)));
    }
  }
  accepted_share_ = static_cast<double>(tally_.accepted) / tally_.all;
  return {};
}

Status Pipeline::run(const Step& step) {
  if (!step.input.sequences.empty()) {
    for (const auto bundle : bundles_of(step.input.sequences, kBundleRows))
      SEDUM_TRY(run_bundle(step, bundle, [this](const Step& part) { return run_stages(part); }));
    return {};
  }
  const CacheAccess access(device_.context.weights, device_.context.kernels, *step.state);
  if (step.encodes()) {
    if (!graph_.written_kv_caches.empty()) SEDUM_TRY(access.begin_encoding(step));
    return run_stages(step);
  }

  SEDUM_TRY(access.begin(step));
  const std::size_t rows = prefilled_rows(step);
  Step part = step;
  part.input.tokens = step.input.tokens.first(rows);
  SEDUM_TRY(run_stages(part));
  if (rows == step.input.tokens.size()) {
    access.end(step);
    return {};
  }
  part.input.tokens = step.input.tokens.subspan(rows);
  part.input.position += rows;
  if (step.input.injected_rows != nullptr) part.input.injected_rows += rows;
  if (step.input.coordinates != nullptr) part.input.coordinates += rows;
  part.control.continues = true;
  return device_.context.cpu.run(part);
}

Status Pipeline::run_stages(const Step& step) {
  Job job{device_, step};
  auto segment = segments_.begin();
  for (std::size_t index = 0; index < schedule_.stages.size(); ++index) {
    const Stage& stage = schedule_.stages[index];
    const NodeId first = stage.nodes[0];
    if (stage.kind == StageKind::kSegment) {
      SEDUM_TRY(segment++->run(job));
    } else if (stage.kind == StageKind::kAttention) {
      SEDUM_TRY(attend(first, schedule_.last_use[first].has_value(), attention_, job));
    } else {
      SEDUM_TRY(gather(first, job));
    }
    for (const NodeId id : stage.nodes) {
      if (job.values[id]) SEDUM_TRY(check_range(job.filled(id)));
      for (const NodeId input : graph_.nodes[id].inputs) {
        if (schedule_.last_use[input] == index) job.values[input].reset();
      }
    }
  }
  if (step.encodes() && step.output.rows > 0)
    std::ranges::copy(job.filled(*graph_.result), step.output.values);
  return {};
}

std::size_t Pipeline::copied_bytes() const {
  std::size_t bytes = 0;
  for (const Segment& segment : segments_) bytes += segment.copied_bytes();
  return bytes;
}

}  // namespace sedum::npu
