#include "runtime/benchmark.h"

#include <chrono>
#include <cmath>
#include <limits>

#include "platform/reservation.h"

namespace sedum {
namespace {

class Benchmark {
 public:
  Benchmark(Backend& backend, const ModelGraphs& model)
      : backend_(backend), model_(model), state_(backend.new_state()) {}

  Status run() {
    if (const Graph* encoder = model_.encoder()) {
      SEDUM_TRY(encode(*encoder));
      has_cross_attention_ = !encoder->written_kv_caches.empty();
      if (!has_cross_attention_)
        state_ = backend_.new_state();  // This frees the encoder's scratch.
    }
    return model_.decoder() != nullptr ? reply(*model_.decoder()) : Status();
  }

  std::vector<BenchmarkOutput> outputs;

 private:
  static constexpr std::size_t kPromptTokens = 256;
  static constexpr std::size_t kCrossAttendingPromptTokens = 4;
  static constexpr std::size_t kReplyTokens = 32;
  static constexpr std::size_t kSequences = 16;
  static constexpr std::size_t kSequenceTokens = 64;
  static constexpr std::size_t kInputRows = 1000;  // Where a graph takes any number.

  Status run_step(const Graph& graph, const StepInput& input, std::size_t rows) {
    output_.kind = result_kind(graph);
    output_.values.resize(rows * graph.result_width());
    const Step step{.graph = &graph,
                    .state = state_.get(),
                    .input = input,
                    .output = {.rows = rows, .values = output_.values.data()}};
    SEDUM_ASSIGN(const Reservation room, Reservation::of(backend_.growth(step)));
    SEDUM_TRY(backend_.run(step));
    if (step.encodes()) outputs.push_back(output_);
    return {};
  }

  Status encode(const Graph& graph) {
    const GraphInput& input = graph.input;
    if (input.takes_tokens()) {
      const std::size_t length = std::min(kSequenceTokens, model_.context_length);
      std::vector<Sequence> sequences(kSequences);
      for (std::size_t index = 0; index < kSequences; ++index)
        sequences[index] = {index * length, (index + 1) * length};
      const std::vector<Token> tokens = made_up_tokens(kSequences * length, model_.vocabulary_size);
      return run_step(graph, {.tokens = tokens, .sequences = sequences}, kSequences);
    }
    std::size_t rows = input.max_rows * input.row_multiplier;
    Grid grid;
    if (input.kind == InputKind::kGrid) {
      const auto side = static_cast<std::size_t>(std::sqrt(input.max_rows)) *
                        static_cast<std::size_t>(std::sqrt(input.row_multiplier));
      grid = {side, side};
      rows = grid.size();
    } else if (input.fixed_attention_rows == 0) {
      rows = std::min(rows, kInputRows);
    }
    std::vector<float> values(rows * input.columns);
    make_up_values(values);
    return run_step(graph, {.values = values, .grid = grid},
                    graph.result ? input.step_rows(values.size()) : 0);
  }

  Status reply(const Graph& graph) {
    const std::size_t prompt = has_cross_attention_ ? kCrossAttendingPromptTokens : kPromptTokens;
    const std::vector<Token> text = made_up_tokens(
        std::min(prompt + kReplyTokens, model_.context_length), model_.vocabulary_size);
    for (std::size_t position = 0, rows = 0; position < text.size(); position += rows) {
      const std::size_t left = position < prompt ? std::min(prompt, text.size()) - position : 1;
      rows = std::min(left, backend_.max_rows());
      const StepInput input{.tokens = std::span(text).subspan(position, rows),
                            .position = position,
                            .context = model_.default_context()};
      SEDUM_TRY(run_step(graph, input, rows == left ? 1 : 0));
    }
    outputs.push_back(output_);
    return {};
  }

  Backend& backend_;
  const ModelGraphs& model_;
  std::unique_ptr<State> state_;
  bool has_cross_attention_ = false;
  BenchmarkOutput output_{};
};

}  // namespace

Result<BenchmarkResult> time_typical_job(Backend& backend, const ModelGraphs& model) {
  constexpr int kRuns = 3;  // The first may compile, and brings the weights in.
  BenchmarkResult result{std::numeric_limits<double>::infinity()};
  for (int run = 0; run < kRuns; ++run) {
    const auto start = std::chrono::steady_clock::now();
    Benchmark benchmark(backend, model);
    SEDUM_TRY(benchmark.run());
    const std::chrono::duration<double> took = std::chrono::steady_clock::now() - start;
    result = {std::min(result.seconds, took.count()), std::move(benchmark.outputs)};
  }
  return result;
}

Status check_agreement(const BenchmarkResult& own, const BenchmarkResult& cpu) {
  for (std::size_t index = 0; index < cpu.outputs.size(); ++index) {
    const BenchmarkOutput& expected = cpu.outputs[index];
    SEDUM_TRY(check_agreement(expected.kind, own.outputs[index].values, expected.values));
  }
  return {};
}

}  // namespace sedum
