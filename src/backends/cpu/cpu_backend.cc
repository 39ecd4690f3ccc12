#include "backends/cpu/cpu_backend.h"

#include "backends/costs.h"
#include "backends/cpu/encoder.h"
#include "backends/cpu/stages.h"
#include "base/build.h"

namespace sedum {
namespace {

// Straight after the stage that writes a tap, since its buffer will be used again.
void copy_taps(const Stage& stage, const Pass& pass) {
  float* out = pass.step.hidden;
  if (out == nullptr) return;
  const auto* linear = std::get_if<LinearStage>(&stage);
  const auto* rows = std::get_if<RowStage>(&stage);
  for (const NodeId tap : pass.graph.taps()) {
    if ((linear != nullptr && linear->result == tap) ||
        (rows != nullptr && std::ranges::count(rows->nodes, tap) > 0)) {
      std::copy_n(pass.buffer(tap).row(pass.end_row() - 1), pass.graph.width(), out);
    }
    out += pass.graph.width();
  }
}

// Whether a stage needs to know each row's place in its own text.
bool is_positional(const Stage& stage, const ModelSpec& graph) {
  const auto* rows = std::get_if<RowStage>(&stage);
  if (rows == nullptr) return !is_row_wise(stage);
  return std::ranges::any_of(rows->nodes, [&](NodeId id) {
    return graph.nodes[id].op == Op::kPosition || graph.nodes[id].op == Op::kOverlay;
  });
}

class CpuBackend : public Backend {
 public:
  CpuBackend(const ModelSpec& graph, const Weights& weights, const Kernels& kernels, ThreadPool& pool,
             CpuOptions options)
      : graph_(graph),
        weights_(weights),
        kernels_(kernels),
        pool_(pool),
        options_(std::move(options)),
        plan_(make_plan(graph, weights, /*fuse=*/!options_.observer, Part::kDecoder)),
        layout_(graph, weights, kernels, /*one_step=*/options_.observer != nullptr) {}

  Status prepare() {
    if constexpr (!kChatOnly) {
      if (graph_.encoder_nodes > 0) {
        SEDUM_ASSIGN(encoder_,
                     Encoder::create(graph_, weights_, layout_, kernels_, pool_, options_));
      }
    }
    if (plan_.stages.empty()) return {};
    SEDUM_ASSIGN(
        space_, Workspace::create(graph_, weights_, plan_, {max_rows(), max_rows(), pool_.size()}));
    return {};
  }

  std::string_view name() const override { return "cpu"; }
  std::size_t max_rows() const override { return options_.max_rows; }
  std::unique_ptr<State> new_state() const override {
    return std::make_unique<CpuState>(KvCache(layout_), RecurrentState(graph_));
  }

  Costs costs() const override {
    Costs costs = graph_costs(graph_, weights_);
    for (const CacheLayout::Chain& chain : layout_.chains) {
      const std::size_t window = chain.first->window;
      if (window == 0 || window >= graph_.context_length) {
        costs.state_bytes += chain.block_bytes / kBlockPositions;
      } else {
        costs.fixed_state_bytes +=
            (divide_up(window + max_rows(), kBlockPositions) + 1) * chain.block_bytes;
      }
    }
    costs.scratch_bytes = space_.arena.bytes().size() + (encoder_ ? encoder_->lasting_bytes() : 0);
    costs.fixed_state_bytes += layout_.whole_bytes;
    for (NodeId id = plan_.last_writer.value_or(graph_.encoder_nodes); id < graph_.nodes.size();
         ++id) {
      const Node& node = graph_.nodes[id];
      if (node.op == Op::kAttention) {
        const bool windowed = graph_.caches[node.index].window > 0;
        (windowed ? costs.last_rows_window_macs : costs.last_rows_attention_macs) +=
            2 * node.columns;
      } else if (node.op == Op::kLinear) {
        costs.last_rows_macs += node.columns * weights_.tensors[*node.weight].columns;
      }
    }
    return costs;
  }

  std::size_t growth_to_encode(const Step& step) const override {
    return !kChatOnly && encoder_ ? encoder_->growth(step) : 0;
  }

  Status run(const Step& step) override {
    if constexpr (!kChatOnly) {
      if (step.encodes()) return encoder_->run(step);
    }
    Pass pass = pass_over(step);
    SEDUM_TRY(begin(pass));
    for (const Stage& stage : plan_.stages) {
      SEDUM_TRY(may_go_on(step));
      if (options_.observer) SEDUM_TRY(show(options_.observer, stage, pass));
      run_any(stage, pass);
      copy_taps(stage, pass);
    }
    return finish({&pass, 1});
  }

  // Positional stages run for each step in turn, and all others on the rows of all at once.
  Status run_together(std::span<const Step> steps, float* room) override {
    std::vector<Token> tokens;
    std::vector<Pass> parts;
    for (const Step& step : steps) {
      parts.push_back(pass_over(step, tokens.size()));
      SEDUM_TRY(begin(parts.back()));
      tokens.insert(tokens.end(), step.tokens.begin(), step.tokens.end());
    }
    const Step joined{.tokens = tokens, .logit_rows = tokens.size(), .logits = room};
    Pass whole = pass_over(joined);
    for (const Stage& stage : plan_.stages) {
      for (Pass& pass : is_positional(stage, graph_) ? std::span(parts) : std::span(&whole, 1))
        run_any(stage, pass);
      for (const Pass& part : parts) copy_taps(stage, part);
    }
    const std::size_t width = graph_.vocabulary_size();
    pool_.for_each(parts.size(), [&](std::size_t index, std::size_t /*worker*/) {
      const Pass& part = parts[index];
      const std::size_t wanted = part.step.logit_rows;
      std::copy_n(room + (part.base + part.end_row() - wanted) * width, wanted * width,
                  part.step.logits);
    });
    return finish(parts);
  }

  void release_scratch() override {
    space_.arena.release(space_.arena.bytes());
    if (encoder_) encoder_->release_scratch();
  }

 private:
  Pass pass_over(const Step& step, std::size_t base = 0) const {
    return {graph_, weights_, plan_, layout_, kernels_, pool_, space_, options_.pager, step, base};
  }

  static Status begin(const Pass& pass) {
    if (!pass.step.continues) SEDUM_TRY(pass.state().begin(pass.step));
    compute_angles(pass);
    return {};
  }

  Status finish(std::span<const Pass> passes) const {
    SEDUM_TRY(check_weights_were_read(options_.pager));
    for (const Pass& pass : passes)
      pass.state().recurrences.end_step(pass.step.position + pass.end_row());
    return {};
  }

  const ModelSpec& graph_;
  const Weights& weights_;
  const Kernels& kernels_;
  ThreadPool& pool_;
  CpuOptions options_;
  Plan plan_;
  CacheLayout layout_;
  Workspace space_{};
  std::unique_ptr<Encoder> encoder_;
};

}  // namespace

Status check_cpu_support(const ModelSpec& graph) {
  static_assert(kHeadDimUnit % kDeltaStrip == 0);
  for (const Node& node : graph.nodes) {
    if (node.op == Op::kSubsample && node.group % kHeadDimUnit != 0) {
      return fail(
          ErrorKind::kUnsupported,
          "{} subsampling channels are not supported; the CPU kernels need a multiple of {}",
          node.group, kHeadDimUnit);
    }
    const bool caches = node.op == Op::kAttention && !graph.caches[node.index].is_passing;
    const std::size_t attended = caches ? node.group : 0;
    for (const std::size_t head_dim : {attended, node.delta.key_dim, node.delta.value_dim}) {
      if (head_dim % kHeadDimUnit == 0) continue;
      return fail(ErrorKind::kUnsupported,
                  "a `head_dim` of {} is not supported; the CPU kernels need a multiple of {}",
                  head_dim, kHeadDimUnit);
    }
  }
  return {};
}

Result<std::unique_ptr<Backend>> make_cpu_backend(const ModelSpec& graph, const Weights& weights,
                                                  const Kernels& kernels, ThreadPool& pool,
                                                  CpuOptions options) {
  SEDUM_TRY(check_cpu_support(graph));
  options.max_rows = std::max(options.max_rows, graph.least_step());
  auto backend = std::make_unique<CpuBackend>(graph, weights, kernels, pool, std::move(options));
  SEDUM_TRY(backend->prepare());
  return std::unique_ptr<Backend>(std::move(backend));
}

}  // namespace sedum
