#include "backends/cpu/encoder.h"

namespace sedum {
namespace {

constexpr std::size_t kBundleTokens = 18 * kRowsPerPack;
// With fewer, the wait for the last bundle would cost more than lanes save.
constexpr std::size_t kLeastBundlesPerLane = 4;

CpuState& state_of(const Step& step) { return *static_cast<CpuState*>(step.state); }

std::size_t tokens_in(std::span<const TextRows> bundle) {
  return bundle.back().end - bundle.front().first;
}

// A longer text is a bundle by itself.
std::vector<std::span<const TextRows>> bundle_up(std::span<const TextRows> texts,
                                                 std::size_t most_tokens) {
  std::vector<std::span<const TextRows>> bundles;
  while (!texts.empty()) {
    std::size_t count = 1;
    while (count < texts.size() && tokens_in(texts.first(count + 1)) <= most_tokens) ++count;
    bundles.push_back(texts.first(count));
    texts = texts.subspan(count);
  }
  return bundles;
}

}  // namespace

Encoder::Encoder(const ModelSpec& graph, const Weights& weights, const CacheLayout& caches,
                 const Kernels& kernels, ThreadPool& pool, const CpuOptions& options)
    : graph_(graph),
      weights_(weights),
      caches_(caches),
      kernels_(kernels),
      pool_(pool),
      options_(options),
      plan_(make_plan(graph, weights, /*fuse=*/!options.observer, Part::kEncoder)) {}

Result<std::unique_ptr<Encoder>> Encoder::create(const ModelSpec& graph, const Weights& weights,
                                                 const CacheLayout& layout, const Kernels& kernels,
                                                 ThreadPool& pool, const CpuOptions& options) {
  std::unique_ptr<Encoder> encoder(new Encoder(graph, weights, layout, kernels, pool, options));
  if (graph.hearing) {
    SEDUM_ASSIGN(encoder->hearing_space_,
                 Workspace::create(graph, weights, encoder->plan_,
                                   {options.max_rows, graph.hearing->most_rows, pool.size()}));
  } else if (graph.embedding) {
    SEDUM_ASSIGN(encoder->alone_, ThreadPool::create(1));
  }
  return encoder;
}

// Its sizes are enough for this step, and for the earlier ones of its job.
Encoder::Layout Encoder::layout_for(const Step& step) const {
  Layout layout{bundle_up(step.texts, options_.observer ? step.tokens.size() : kBundleTokens)};
  const std::size_t threads = pool_.active();
  if (!step.is_frugal && layout.bundles.size() >= kLeastBundlesPerLane * threads)
    layout.lanes = threads;

  const Workspace::Sizes& held = state_of(step).passing_sizes;
  std::size_t longest = std::max(held.passing_rows, step.grid.size());
  std::size_t rows = held.step_rows;
  if (step.texts.empty()) rows = std::max(rows, graph_.rows_for_frames(step.frames.size()));
  for (const TextRows& text : step.texts) longest = std::max(longest, text.size());
  for (const auto& bundle : layout.bundles) rows = std::max(rows, tokens_in(bundle));
  rows = round_up(rows, kAppendSpan);
  layout.sizes = {.block_rows = std::min(options_.max_rows, rows * graph_.nodes[0].pace),
                  .step_rows = rows,
                  .workers = layout.lanes > 1 ? 1 : pool_.size(),
                  .passing_rows = round_up(longest, kChunkPositions)};
  return layout;
}

std::size_t Encoder::growth(const Step& step) const {
  if (graph_.hearing) return state_of(step).cache.growth_to_hear();
  const Layout layout = layout_for(step);
  std::size_t bytes = layout.lanes * Workspace::bytes_for(graph_, weights_, plan_, layout.sizes);
  for (const Workspace& held : state_of(step).passing)
    bytes -= std::min(bytes, held.arena.bytes().size());
  return bytes;
}

Status Encoder::make_room(const Layout& layout, CpuState& state) const {
  if (layout.sizes != state.passing_sizes) state.passing.clear();
  state.passing_sizes = layout.sizes;
  while (state.passing.size() < layout.lanes) {
    SEDUM_ASSIGN(Workspace space, Workspace::create(graph_, weights_, plan_, layout.sizes));
    state.passing.push_back(std::move(space));
  }
  return {};
}

Status Encoder::run(const Step& step) const {
  SEDUM_TRY(start_step(step));
  CpuState& state = state_of(step);
  if (graph_.hearing) {
    state.heard_rows = graph_.rows_for_frames(step.frames.size());
    SEDUM_TRY(state.cache.reserve_whole());
    SEDUM_TRY(run_stages(step, {pool_, hearing_space_}));
    return check_weights_were_read(options_.pager);
  }

  const Layout layout = layout_for(step);
  SEDUM_TRY(make_room(layout, state));
  const Lane together{pool_, state.passing[0]};
  if (step.texts.empty()) {
    SEDUM_TRY(run_stages(step, together));
  } else if (layout.lanes > 1) {
    SEDUM_TRY(run_in_lanes(step, layout));
  } else {
    for (const auto& bundle : layout.bundles) SEDUM_TRY(run_bundle(step, bundle, together));
  }
  return check_weights_were_read(options_.pager);
}

// Lanes stop at a pause, and only the calling thread sleeps through it.
Status Encoder::run_in_lanes(const Step& step, const Layout& layout) const {
  Step unpaused = step;
  unpaused.pause = nullptr;
  unpaused.poll = nullptr;
  std::atomic<std::size_t> next = 0;
  std::vector<Status> results(layout.lanes);
  while (next < layout.bundles.size()) {
    SEDUM_TRY(may_go_on(step));
    pool_.for_each(layout.lanes, [&](std::size_t lane, std::size_t /*worker*/) {
      while (results[lane].ok() && (step.pause == nullptr || !step.pause->is_on())) {
        const std::size_t index = next++;
        if (index >= layout.bundles.size()) return;
        results[lane] =
            run_bundle(unpaused, layout.bundles[index], {*alone_, state_of(step).passing[lane]});
      }
    });
    for (const Status& result : results) SEDUM_TRY(result);
  }
  return {};
}

Status Encoder::run_bundle(Step step, std::span<const TextRows> bundle, Lane lane) const {
  const std::size_t start = bundle.front().first;
  std::vector<TextRows> texts;
  for (const TextRows& text : bundle)
    texts.push_back({text.first - start, text.end - start, text.unpooled});
  if (step.features != nullptr)
    step.features +=
        static_cast<std::size_t>(bundle.data() - step.texts.data()) * graph_.feature_width();
  step.tokens = step.tokens.subspan(start, tokens_in(bundle));
  step.texts = texts;
  compute_angles(pass_over(step, step.tokens.size(), lane));
  return run_stages(step, lane);
}

Status Encoder::run_stages(const Step& step, Lane lane) const {
  const std::size_t step_rows =
      step.texts.empty() ? graph_.rows_for_frames(step.frames.size()) : step.tokens.size();
  for (std::size_t first = 0, end = 0; first < plan_.stages.size(); first = end) {
    while (end < plan_.stages.size() && plan_.run_of[end] == plan_.run_of[first]) ++end;
    const Node& node = graph_.nodes[first_node(plan_.stages[first])];
    const std::size_t rows = node.is_pooled ? step.texts.size() : step_rows * node.pace;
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
  for (Step part = step; part.position < rows; part.position += block) {
    const std::size_t count = std::min(block, rows - part.position);
    if (!step.tokens.empty()) part.tokens = step.tokens.subspan(part.position, count);
    if (step.logit_rows > 0) {
      part.logit_rows = count;
      part.logits =
          step.logits + std::min(part.position, step.logit_rows) * graph_.vocabulary_size();
    }
    Pass pass = pass_over(part, count, lane);
    for (const Stage& stage : stages) {
      SEDUM_TRY(may_go_on(step));
      run_any(stage, pass);
    }
  }
  return {};
}

Pass Encoder::pass_over(const Step& part, std::size_t rows, Lane lane) const {
  return {graph_,     weights_,       plan_, caches_,       kernels_, lane.pool,
          lane.space, options_.pager, part,  part.position, rows};
}

}  // namespace sedum
