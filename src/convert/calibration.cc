#include "convert/calibration.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "convert/balance.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxTokens = 640;

}  // namespace

Result<Calibration> calibrate(const Graph& graph, const Weights& weights,
                              std::span<const Token> tokens, const Kernels& kernels,
                              ThreadPool& pool, const Progress& progress) {
  tokens = tokens.first(std::min({tokens.size(), kMaxTokens, graph.context_length}));
  if (tokens.empty()) return fail(ErrorKind::kCorrupt, "the chat template drops every message");

  Calibration calibration;
  const auto observe = [&](const Node& node, std::span<const FloatRows> inputs) -> Status {
    if (node.op == Op::kAttention) {
      calibration.caches.push_back(plan_cache(node, inputs[0], inputs[1]));
    }
    if (node.op != Op::kLinear && node.op != Op::kHead) return {};
    const std::string& name = graph.weights[*node.weight].name;
    const std::vector<double> squares = column_mean_squares(inputs[0]);
    if (!std::ranges::all_of(squares, [](double square) { return std::isfinite(square); })) {
      return fail(ErrorKind::kCorrupt,
                  "the checkpoint is damaged: the input of `{}` is not a finite number", name);
    }
    calibration.mean_squares[node.inputs[0]] = squares;
    return report(progress, "calibrate", name, &node - graph.nodes.data() + 1, graph.nodes.size());
  };

  SEDUM_ASSIGN(const auto backend, make_cpu_backend(graph, weights, kernels, pool,
                                                    {.max_rows = tokens.size(), .observer = observe}));
  const std::unique_ptr<State> state = backend->new_state();
  SEDUM_TRY(backend->run({.tokens = tokens, .position = 0, .state = state.get()}));
  return calibration;
}

}  // namespace sedum
