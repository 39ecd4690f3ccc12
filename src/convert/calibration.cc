#include "convert/calibration.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "backends/cpu/cpu_backend.h"
#include "convert/balance.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxTokens = 640;

Siblings siblings_of(const Original& model, NodeId input, std::span<const double> input_squares) {
  Siblings siblings;
  std::vector<double> weight_squares(input_squares.size());
  for (const Node& node : model.graph.nodes) {
    if (!node.multiplies() || node.inputs[0] != input) continue;
    siblings.weights.push_back(*node.weight);
    // Each counts alike. By size, queries and keys would drown the values, which matter more.
    const std::vector<double>& own = model.column_squares[*node.weight];
    const double total = std::max(std::reduce(own.begin(), own.end()), 1e-60);
    for (std::size_t column = 0; column < own.size(); ++column)
      weight_squares[column] += own[column] / total;
  }
  siblings.balance =
      balance_factors(input_squares, weight_squares, padded_width(input_squares.size()));
  return siblings;
}

// An encoder's neighbouring rows are much alike, and there are more than it takes.
FloatRows thinned(const FloatRows& rows) {
  const std::size_t every = divide_up(rows.rows, kMaxTokens);
  return {rows.values, rows.rows / every, rows.columns, rows.stride * every};
}

}  // namespace

Result<Calibration> calibrate(const Original& model, const Kernels& kernels, ThreadPool& pool,
                              Learning learning, const Progress& progress) {
  const Graph& graph = model.graph;
  const auto tokens =
      model.tokens.first(std::min({model.tokens.size(), kMaxTokens, graph.context_length}));
  if (tokens.empty() && graph.takes_tokens())
    return fail(ErrorKind::kCorrupt, "the chat template drops every message");

  Calibration calibration;
  CachePlanner planner(graph);
  std::set<NodeId> seen;
  const auto observe = [&](const Node& node, std::span<const FloatRows> inputs) -> Status {
    if (node.op == Op::kAttention || node.op == Op::kRemember) planner.observe(node, inputs);
    if (!node.multiplies() || !seen.insert(node.inputs[0]).second) return {};
    const std::string& name = graph.weights[*node.weight].name;
    const std::vector<double> squares = column_mean_squares(inputs[0]);
    if (!std::ranges::all_of(squares, [](double square) { return std::isfinite(square); })) {
      return fail(ErrorKind::kCorrupt,
                  "the checkpoint is damaged: the input of `{}` is not a finite number", name);
    }
    if (learning == Learning::kEverything) {
      Siblings& siblings =
          calibration.groups.emplace_back(siblings_of(model, node.inputs[0], squares));
      siblings.inputs = find_directions(kernels, pool, thinned(inputs[0]), siblings.balance);
    }
    return report(progress, "calibrate", name, &node - graph.nodes.data() + 1, graph.nodes.size());
  };

  SEDUM_ASSIGN(const auto backend,
               make_cpu_backend(
                   graph, model.weights, kernels, pool,
                   {.max_rows = tokens.empty() ? kMaxTokens : tokens.size(), .observer = observe}));
  const std::unique_ptr<State> state = backend->new_state();
  if (graph.hearing) SEDUM_TRY(backend->run({.state = state.get(), .frames = model.frames}));
  if (!tokens.empty())
    SEDUM_TRY(backend->run({.tokens = tokens, .position = 0, .state = state.get()}));
  calibration.caches = planner.plans();
  return calibration;
}

}  // namespace sedum
