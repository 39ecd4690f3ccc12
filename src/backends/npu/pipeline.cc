#include "backends/npu/pipeline.h"

#include "backends/npu/gather.h"

namespace sedum::npu {
namespace {

// With no smaller bucket, the rehearsal's few rows try the net that most real work will use.
std::size_t least_keys(const ModelSpec& graph, Work work) {
  const std::size_t fixed = work == Work::kEncode ? fixed_rows(graph) : 0;
  return fixed > 0 ? fixed : 2 * kBlockRows;
}

}  // namespace

std::size_t prefilled_rows(const ModelSpec& graph, const Step& step) {
  std::size_t rows = step.tokens.size() - step.logit_rows;
  if (graph.least_step() == 1) return rows;
  while (rows > 0 && step.end_of_tile(rows - 1) > rows) --rows;
  return rows;
}

Result<std::unique_ptr<Pipeline>> Pipeline::create(Device& device, Work work) {
  SEDUM_ASSIGN(Schedule schedule, schedule_of(device.setting.graph, work));
  std::unique_ptr<Pipeline> pipeline(new Pipeline(device, std::move(schedule), work));
  SEDUM_TRY(pipeline->compile());
  return pipeline;
}

Pipeline::Pipeline(Device& device, Schedule schedule, Work work)
    : device_(device),
      graph_(device.setting.graph),
      schedule_(std::move(schedule)),
      attention_(device, tally_, least_keys(graph_, work)) {}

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
  if (!step.texts.empty()) return embed(step);
  const CacheAccess access(device_.setting.weights, device_.setting.kernels, *step.state);
  if (step.encodes()) {
    if (graph_.hearing)
      SEDUM_TRY(access.begin_hearing(step, graph_.rows_for_frames(step.frames.size())));
    return run_stages(step);
  }

  SEDUM_TRY(access.begin(step));
  const std::size_t rows = prefilled_rows(graph_, step);
  Step part = step;
  part.tokens = step.tokens.first(rows);
  SEDUM_TRY(run_stages(part));
  if (rows == step.tokens.size()) {
    access.end(step);
    return {};
  }
  part.tokens = step.tokens.subspan(rows);
  part.position += rows;
  if (step.seen != nullptr) part.seen += rows;
  part.continues = true;
  return device_.setting.cpu.run(part);
}

// In bundles, so that the scratch does not grow with the batch. A longer text is one by itself.
Status Pipeline::embed(const Step& step) {
  constexpr std::size_t kBundleRows = 8 * kBlockRows;
  for (std::size_t next = 0; next < step.texts.size();) {
    Step part = step;
    if (step.features != nullptr) part.features += next * graph_.feature_width();
    const std::size_t start = step.texts[next].first;
    std::vector<TextRows> texts;
    do {
      const TextRows& text = step.texts[next++];
      texts.push_back({text.first - start, text.end - start, text.unpooled});
    } while (next < step.texts.size() && step.texts[next].end - start <= kBundleRows);
    part.tokens = step.tokens.subspan(start, texts.back().end);
    part.texts = texts;
    SEDUM_TRY(run_stages(part));
  }
  return {};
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
  float* out = step.logit_rows > 0 ? step.logits : step.features;
  if (step.encodes() && out != nullptr)
    std::ranges::copy(job.filled(graph_.encoder_nodes - 1), out);
  return {};
}

std::size_t Pipeline::copied_bytes() const {
  std::size_t bytes = 0;
  for (const Segment& segment : segments_) bytes += segment.copied_bytes();
  return bytes;
}

}  // namespace sedum::npu
