#include "backends/cpu/encoder.h"

#include "backends/bundles.h"

namespace sedum {
namespace {

constexpr std::size_t kBundleTokens = 18 * kRowsPerPack;
// With fewer, the wait for the last bundle would cost more than lanes save.
constexpr std::size_t kLeastBundlesPerLane = 4;

}  // namespace

Result<std::unique_ptr<Encoder>> Encoder::create(const CpuContext& context, const Graph& graph) {
  std::unique_ptr<Encoder> encoder(new Encoder(context, graph));
  const GraphInput& input = graph.input;
  if (input.kind == InputKind::kSequence || input.kind == InputKind::kRows) {
    const std::size_t block_rows =
        input.kind == InputKind::kRows ? input.max_rows : context.options.max_rows;
    SEDUM_ASSIGN(encoder->lasting_space_,
                 Workspace::create(context.model, context.weights, encoder->plan_,
                                   {block_rows, input.max_rows, context.pool.size()}));
  } else if (input.kind == InputKind::kPackedTokens) {
    SEDUM_ASSIGN(encoder->alone_, ThreadPool::create(1));
  }
  return encoder;
}

// Its sizes are enough for this step, and for the earlier ones of its job.
Encoder::Layout Encoder::layout_for(const Step& step) const {
  Layout layout{bundles_of(step.input.sequences,
                           options_.observer ? step.input.tokens.size() : kBundleTokens)};
  const std::size_t threads = pool_.active();
  if (!step.control.is_frugal && layout.bundles.size() >= kLeastBundlesPerLane * threads)
    layout.lanes = threads;

  const Workspace::Sizes& held = state_of(step).transient_sizes;
  std::size_t longest = std::max(held.transient_rows, step.input.grid.size());
  std::size_t rows = held.step_rows;
  if (step.input.sequences.empty()) rows = std::max(rows, step.rows());
  for (const Sequence& sequence : step.input.sequences)
    longest = std::max(longest, sequence.size());
  for (const auto& bundle : layout.bundles) rows = std::max(rows, tokens_in(bundle));
  rows = round_up(rows, kAppendSpan);
  layout.sizes = {
      .block_rows = std::min(options_.max_rows, rows * step.graph->input.row_multiplier),
      .step_rows = rows,
      .workers = layout.lanes > 1 ? 1 : pool_.size(),
      .transient_rows = round_up(longest, kChunkPositions)};
  return layout;
}

std::size_t Encoder::growth(const Step& step) const {
  if (step.graph->input.kind == InputKind::kRows) return 0;
  if (step.graph->input.kind == InputKind::kSequence)
    return state_of(step).cache.growth_to_encode();
  const Layout layout = layout_for(step);
  std::size_t bytes = saturated_product(
      layout.lanes, Workspace::bytes_for(context_.model, context_.weights, plan_, layout.sizes));
  for (const Workspace& held : state_of(step).transient_spaces)
    bytes -= std::min(bytes, held.arena.bytes().size());
  return bytes;
}

Status Encoder::make_room(const Layout& layout, CpuState& state) const {
  if (layout.sizes != state.transient_sizes) state.transient_spaces.clear();
  state.transient_sizes = layout.sizes;
  while (state.transient_spaces.size() < layout.lanes) {
    SEDUM_ASSIGN(Workspace space,
                 Workspace::create(context_.model, context_.weights, plan_, layout.sizes));
    state.transient_spaces.push_back(std::move(space));
  }
  return {};
}

Status Encoder::run(const Step& step) const {
  SEDUM_TRY(start_step(step));
  CpuState& state = state_of(step);
  if (!step.graph->written_kv_caches.empty()) {
    state.encoder_rows = step.rows();
    SEDUM_TRY(state.cache.reserve_encoder_caches());
  }
  if (step.graph->input.kind == InputKind::kSequence ||
      step.graph->input.kind == InputKind::kRows) {
    SEDUM_TRY(run_stages(step, {pool_, lasting_space_}));
    return check_weights_were_read(options_.pager);
  }

  const Layout layout = layout_for(step);
  SEDUM_TRY(make_room(layout, state));
  const Lane together{pool_, state.transient_spaces[0]};
  if (step.input.sequences.empty()) {
    compute_angles(pass_over(step, step.input.grid.size(), together));
    SEDUM_TRY(run_stages(step, together));
  } else if (layout.lanes > 1) {
    SEDUM_TRY(run_in_lanes(step, layout));
  } else {
    for (const auto& bundle : layout.bundles) SEDUM_TRY(run_one_bundle(step, bundle, together));
  }
  return check_weights_were_read(options_.pager);
}

// Lanes stop at a pause, and only the calling thread sleeps through it.
Status Encoder::run_in_lanes(const Step& step, const Layout& layout) const {
  Step unpaused = step;
  unpaused.control.pause = nullptr;
  unpaused.control.poll = nullptr;
  std::atomic<std::size_t> next = 0;
  std::vector<Status> results(layout.lanes);
  while (next < layout.bundles.size()) {
    SEDUM_TRY(may_go_on(step.control));
    pool_.for_runs(layout.lanes, [&](std::size_t lane, std::size_t end, std::size_t /*worker*/) {
      while (results[lane].ok() &&
             (step.control.pause == nullptr || !step.control.pause->is_on())) {
        const std::size_t index = next++;
        if (index >= layout.bundles.size()) return;
        results[lane] = run_one_bundle(unpaused, layout.bundles[index],
                                       {*alone_, state_of(step).transient_spaces[lane]});
        // One thread has all the lanes if the pool was busy, and it may be free again by now.
        if (end - lane > 1) return;
      }
    });
    for (const Status& result : results) SEDUM_TRY(result);
  }
  return {};
}

Status Encoder::run_one_bundle(const Step& step, std::span<const Sequence> bundle,
                               Lane lane) const {
  return run_bundle(step, bundle, [&](const Step& part) {
    compute_angles(pass_over(part, part.rows(), lane));
    return run_stages(part, lane);
  });
}

Status Encoder::run_stages(const Step& step, Lane lane) const {
  for (std::size_t first = 0, end = 0; first < plan_.stages.size(); first = end) {
    while (end < plan_.stages.size() && plan_.run_of[end] == plan_.run_of[first]) ++end;
    const std::size_t rows = step.rows_of(step.graph->nodes[first_node(plan_.stages[first])]);
    SEDUM_TRY(run_by_blocks(std::span(plan_.stages).subspan(first, end - first), step, rows, lane));
  }
  return {};
}

Status Encoder::run_by_blocks(std::span<const Stage> stages, const Step& step, std::size_t rows,
                              Lane lane) const {
  if (options_.observer) SEDUM_TRY(show(options_.observer, stages[0], pass_over(step, rows, lane)));
  const std::size_t most = options_.max_rows;
  const std::size_t even = round_up(divide_up(rows, divide_up(rows, most)), kRowsPerPack);
  const std::size_t block = is_row_wise(stages[0]) ? std::min(even, most) : rows;
  for (Step part = step; part.input.position < rows; part.input.position += block) {
    const std::size_t count = std::min(block, rows - part.input.position);
    if (!step.input.tokens.empty())
      part.input.tokens = step.input.tokens.subspan(part.input.position, count);
    if (step.output.rows > 0) {
      part.output.rows = count;
      part.output.values = step.output.values + std::min(part.input.position, step.output.rows) *
                                                    step.graph->result_width();
    }
    Pass pass = pass_over(part, count, lane);
    for (const Stage& stage : stages) {
      SEDUM_TRY(may_go_on(step.control));
      run_any(stage, pass);
    }
  }
  return {};
}

Pass Encoder::pass_over(const Step& part, std::size_t rows, Lane lane) const {
  return {context_, plan_, lane.pool, lane.space, part, part.input.position, rows};
}

}  // namespace sedum
