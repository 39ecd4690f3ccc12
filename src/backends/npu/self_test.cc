#include "backends/npu/self_test.h"

#include "backends/agreement.h"

namespace sedum::npu {
namespace {

constexpr std::size_t kTestedRows = 32;

class SelfTest {
 public:
  SelfTest(const Graph& graph, Device& device)
      : graph_(graph), device_(device), model_(device.context.model), cpu_(device.context.cpu) {}

  Status run(Pipeline& pipeline) {
    SEDUM_TRY(prepare());
    SEDUM_ASSIGN(const Floats actual, play([&](const Step& step) { return pipeline.run(step); }));
    SEDUM_ASSIGN(const Floats expected, play([&](const Step& step) { return cpu_.run(step); }));
    return check_agreement(result_kind(graph_), {actual.get(), result_floats_},
                           {expected.get(), result_floats_});
  }

 private:
  // A few tokens or rows, or the smallest grid.
  Status prepare() {
    const GraphInput& kind = graph_.input;
    StepInput& input = step_.input;
    tokens_ = made_up_tokens(std::min(kTestedRows, model_.context_length), model_.vocabulary_size);
    input.context = model_.default_context();
    std::size_t rows = 1;
    if (kind.takes_tokens()) {
      input.tokens = tokens_;
      sequence_ = {0, tokens_.size()};
      if (!graph_.is_decoder()) input.sequences = {&sequence_, 1};
    } else {
      const auto side = static_cast<std::size_t>(std::sqrt(kind.row_multiplier));
      if (kind.kind == InputKind::kGrid) input.grid = {side, side};
      if (kind.kind == InputKind::kSequence) rows = std::min(kTestedRows, kind.max_rows);
      const std::size_t floats = rows * kind.row_multiplier * kind.columns;
      SEDUM_ASSIGN(values_, device_.scratch.take(floats));
      make_up_values({values_.get(), floats});
      input.values = {values_.get(), floats};
    }
    step_.output.rows = graph_.result ? rows : 0;
    result_floats_ = graph_.result ? rows * graph_.result_width() : model_.vocabulary_size;
    return {};
  }

  Result<Floats> play(const std::function<Status(const Step&)>& run_step) const {
    SEDUM_ASSIGN(Floats result, device_.scratch.take(result_floats_));
    const std::unique_ptr<State> state = cpu_.new_state();
    Step step = step_;
    step.state = state.get();
    step.output.values = result.get();
    SEDUM_ASSIGN(SharedReservation room, device_.context.reserve(cpu_.growth(step)));
    SEDUM_TRY(run_step(step));
    if (graph_.result) return result;

    // What an encoder leaves in KV caches shows only in its decoder's logits.
    step.graph = model_.decoder();
    step.input.values = {};
    step.input.tokens = std::span(tokens_).first(1);
    step.output.rows = 1;
    SEDUM_ASSIGN(room, device_.context.reserve(cpu_.growth(step)));
    SEDUM_TRY(cpu_.run(step));
    return result;
  }

  const Graph& graph_;
  Device& device_;
  const ModelGraphs& model_;
  Backend& cpu_;
  std::vector<Token> tokens_;
  Sequence sequence_{};
  Floats values_;
  Step step_{.graph = &graph_};
  std::size_t result_floats_ = 0;
};

}  // namespace

Status run_self_test(Pipeline& pipeline, const Graph& graph, Device& device) {
  return SelfTest(graph, device).run(pipeline);
}

}  // namespace sedum::npu
