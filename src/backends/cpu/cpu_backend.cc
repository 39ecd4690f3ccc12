#include "backends/cpu/cpu_backend.h"

#include "backends/cpu/cache_access.h"
#include "backends/cpu/encoder.h"
#include "backends/cpu/stages.h"
#include "base/build.h"

namespace sedum {
namespace {

// Straight after the stage that writes one, since its buffer will be used again.
void copy_hidden_states(const Stage& stage, const Pass& pass) {
  const auto* linear = std::get_if<LinearStage>(&stage);
  const auto* rows = std::get_if<RowStage>(&stage);
  const HiddenStates& wanted = pass.step.output.hidden;
  float* out = wanted.values;
  for (const std::size_t layer : wanted.layers) {
    const NodeId id = pass.graph.hidden_states[layer];
    const std::size_t width = pass.graph.nodes[id].columns;
    if ((linear != nullptr && linear->result.value_or(linear->layers[0]) == id) ||
        (rows != nullptr && std::ranges::count(rows->nodes, id) > 0)) {
      for (std::size_t row = 0; row < wanted.rows; ++row)
        std::copy_n(pass.buffer(id).row(pass.end_row() - wanted.rows + row), width,
                    out + row * width);
    }
    out += wanted.rows * width;
  }
}

// Whether a stage must know which step of a batch each row is from.
bool depends_on_step(const Stage& stage, const Graph& graph) {
  const auto* rows = std::get_if<RowStage>(&stage);
  if (rows == nullptr) return !is_row_wise(stage);
  return std::ranges::any_of(rows->nodes,
                             [&](NodeId id) { return graph.nodes[id].traits().depends_on_step; });
}

Status check_head_dim(std::size_t head_dim) {
  static_assert(kHeadDimUnit % kDeltaStrip == 0);
  if (head_dim % kHeadDimUnit == 0) return {};
  return fail(ErrorKind::kUnsupported,
              "a `head_dim` of {} is not supported; the CPU kernels need a multiple of {}",
              head_dim, kHeadDimUnit);
}

Status check_channels(std::size_t channels) {
  if (channels % kHeadDimUnit == 0) return {};
  return fail(ErrorKind::kUnsupported,
              "{} subsampling channels are not supported; the CPU kernels need a multiple of {}",
              channels, kHeadDimUnit);
}

// An expert's rows are prepared once for both.
Status check_gates_and_ups_agree(const Graph& graph, const Weights& weights) {
  for (const Node& node : graph.nodes) {
    const auto* experts = node.as<ops::Experts>();
    if (experts == nullptr) continue;
    const Tensor& gate = weights.tensors[experts->gate];
    const Tensor& up = weights.tensors[experts->up];
    if (take_input_alike(gate, up)) continue;
    return fail(ErrorKind::kUnsupported, "experts that mix {} gates with {} ups are not supported",
                name_of(gate.encoding), name_of(up.encoding));
  }
  return {};
}

class CpuBackend : public Backend {
 public:
  explicit CpuBackend(CpuContext context) : context_(std::move(context)) {}

  Status prepare() {
    if constexpr (kHasEncoders) {
      for (const Graph& graph : model_.graphs) {
        if (graph.is_decoder()) continue;
        SEDUM_ASSIGN(encoders_.emplace_back(), Encoder::create(context_, graph));
      }
    }
    if (model_.decoder() == nullptr) return {};
    SEDUM_TRY(check_gates_and_ups_agree(*model_.decoder(), weights_));
    plan_ = make_plan(*model_.decoder(), weights_, /*fuse=*/!options_.observer);
    SEDUM_ASSIGN(space_, Workspace::create(model_, weights_, plan_,
                                           {max_rows(), max_rows(), context_.pool.size()}));
    return {};
  }

  std::string_view name() const override { return "cpu"; }
  std::size_t max_rows() const override { return options_.max_rows; }
  std::unique_ptr<State> new_state() const override {
    return std::make_unique<CpuState>(KvCache(context_.layout), RecurrentState(model_));
  }

  Costs costs() const override {
    Costs costs = graph_costs(model_, weights_);
    for (const CacheLayout::Chain& chain : context_.layout.chains) {
      const std::size_t window = chain.first->window;
      if (window == 0 || window >= model_.context_length) {
        costs.state_bytes += chain.block_bytes / kBlockPositions;
      } else {
        costs.fixed_state_bytes += (divide_up(window + max_rows(), kBlockPositions) + 1) *
                                   std::uint64_t{chain.block_bytes};
      }
    }
    costs.scratch_bytes = space_.arena.bytes().size();
    for (const auto& encoder : encoders_) costs.scratch_bytes += encoder->lasting_bytes();
    costs.fixed_state_bytes += context_.layout.encoder_bytes;
    if (plan_.graph == nullptr) return costs;
    for (const Node& node : std::span(plan_.graph->nodes).subspan(plan_.last_writer.value_or(0))) {
      if (const auto* attention = node.as<ops::Attention>()) {
        const bool windowed = model_.kv_caches[attention->cache].window > 0;
        (windowed ? costs.last_rows_window_macs : costs.last_rows_attention_macs) +=
            2 * node.columns;
      } else if (!node.is<ops::Logits>()) {
        costs.last_rows_macs += multiply_adds(node, weights_);
      }
    }
    return costs;
  }

  std::size_t growth_to_encode(const Step& step) const override {
    return kHasEncoders ? encoders_[step.graph->index]->growth(step) : 0;
  }

  Status run(const Step& step) override {
    if constexpr (kHasEncoders) {
      if (step.encodes()) return encoders_[step.graph->index]->run(step);
    } else if (step.encodes()) {
      return kImagesPart.absence();  // No other model with an encoder opens in such a build.
    }
    Pass pass = pass_over(step);
    SEDUM_TRY(begin(pass));
    for (const Stage& stage : plan_.stages) {
      SEDUM_TRY(may_go_on(step.control));
      if (options_.observer) SEDUM_TRY(show(options_.observer, stage, pass));
      run_any(stage, pass);
      copy_hidden_states(stage, pass);
    }
    return finish({&pass, 1});
  }

  // Stages that depend on the step run for each in turn, and all others on the rows of all at once.
  Status run_together(std::span<const Step> steps, float* room) override {
    std::vector<Token> tokens;
    std::vector<Pass> parts;
    for (const Step& step : steps) {
      parts.push_back(pass_over(step, tokens.size()));
      SEDUM_TRY(begin(parts.back()));
      tokens.insert(tokens.end(), step.input.tokens.begin(), step.input.tokens.end());
    }
    const Step joined{.graph = plan_.graph,
                      .input = {.tokens = tokens, .adapter = steps[0].input.adapter},
                      .output = {.rows = logit_rows_together(steps), .values = room}};
    Pass whole = pass_over(joined);
    for (const Stage& stage : plan_.stages) {
      for (Pass& pass :
           depends_on_step(stage, *plan_.graph) ? std::span(parts) : std::span(&whole, 1))
        run_any(stage, pass);
      for (const Pass& part : parts) copy_hidden_states(stage, part);
      whole.first_row = std::max(whole.first_row, parts[0].first_row);
    }
    const std::size_t width = model_.vocabulary_size;
    context_.pool.for_each(parts.size(), [&](std::size_t index, std::size_t /*worker*/) {
      const Pass& part = parts[index];
      const std::size_t wanted = part.step.output.rows;
      std::copy_n(room + (part.base + part.end_row() - wanted - whole.first_row) * width,
                  wanted * width, part.step.output.values);
    });
    return finish(parts);
  }

  void read_keys(State& state, std::size_t cache, std::size_t head,
                 std::span<float> out) const override {
    std::vector<float> values(model_.kv_caches[cache].head_dim);
    const CacheAccess access(weights_, context_.kernels, state);
    for (std::size_t row = 0; row < out.size() / values.size(); ++row)
      access.load(cache, head, row, 1, &out[row * values.size()], values.data());
  }

  void release_scratch() override {
    space_.arena.release(space_.arena.bytes());
    for (const auto& encoder : encoders_) encoder->release_scratch();
  }

 private:
  Pass pass_over(const Step& step, std::size_t base = 0) const {
    return {context_, plan_, context_.pool, space_, step, base};
  }

  static Status begin(const Pass& pass) {
    if (!pass.step.control.continues && !pass.graph.only_reads_state())
      SEDUM_TRY(pass.state().begin(pass.step));
    if (pass.pager != nullptr) pass.pager->expert_cache().pass_time(pass.rows());
    compute_angles(pass);
    return {};
  }

  Status finish(std::span<const Pass> passes) const {
    SEDUM_TRY(check_weights_were_read(options_.pager));
    for (const Pass& pass : passes)
      pass.state().recurrences.end_step(pass.step.input.position + pass.end_row());
    return {};
  }

  CpuContext context_;
  const ModelGraphs& model_ = context_.model;
  const Weights& weights_ = context_.weights;
  const CpuOptions& options_ = context_.options;
  Plan plan_;  // The decoder's, if there is one.
  Workspace space_{};
  std::vector<std::unique_ptr<Encoder>> encoders_;  // By the graph's index.
};

}  // namespace

Status check_cpu_support(const ModelGraphs& model) {
  for (const KvCacheSpec& cache : model.kv_caches) {
    if (!cache.is_transient) SEDUM_TRY(check_head_dim(cache.head_dim));
  }
  for (const Graph& graph : model.graphs) {
    for (const Node& node : graph.nodes) {
      if (const auto* rule = node.as<ops::DeltaRule>()) {
        SEDUM_TRY(check_head_dim(rule->heads.key_dim));
        SEDUM_TRY(check_head_dim(rule->heads.value_dim));
      }
      if (const auto* attention = node.as<ops::ChunkAttention>())
        SEDUM_TRY(check_head_dim(attention->head_dim));
      if (const auto* subsample = node.as<ops::Subsample>())
        SEDUM_TRY(check_channels(subsample->channels));
      if (const auto* subsample = node.as<ops::DenseSubsample>()) {
        for (const ops::DenseSubsample::Layer& layer : subsample->layers)
          SEDUM_TRY(check_channels(model.weights[layer.weight].columns));
      }
    }
  }
  return {};
}

Result<std::unique_ptr<Backend>> make_cpu_backend(const ModelGraphs& model, const Weights& weights,
                                                  const Kernels& kernels, ThreadPool& pool,
                                                  CpuOptions options) {
  SEDUM_TRY(check_cpu_support(model));
  options.max_rows = std::max(options.max_rows, model.least_step());
  auto backend =
      std::make_unique<CpuBackend>(CpuContext{model, weights, kernels, pool, std::move(options)});
  SEDUM_TRY(backend->prepare());
  return std::unique_ptr<Backend>(std::move(backend));
}

}  // namespace sedum
