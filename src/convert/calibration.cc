#include "convert/calibration.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "backends/cpu/cpu_backend.h"
#include "base/build.h"
#include "convert/smoothing.h"
#include "convert/test_card.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxTokens = 640;
constexpr std::size_t kMaxImageTokens = 128;
constexpr std::size_t kFlexibleSide = 32;  // In patches, for a tower that takes any grid.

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
  siblings.smoothing =
      smoothing_scales(input_squares, weight_squares, padded_width(input_squares.size()));
  return siblings;
}

// An encoder's neighbouring rows are much alike, and there are more than it takes.
FloatRows thinned(const FloatRows& rows) {
  const std::size_t every = divide_up(rows.rows, kMaxTokens);
  return {rows.values, rows.rows / every, rows.columns, rows.stride * every};
}

Grid calibration_grid(const VisionConfig& vision) {
  const std::size_t side = kFlexibleSide / sight.merged * sight.merged;
  return sight.grid.size() > 0 ? sight.grid : Grid{side, side};
}

// The most rows that go through a stage at once.
std::size_t step_rows(const ModelSpec& graph, std::size_t tokens) {
  if (!graph.has_decoder()) return kMaxTokens;
  return tokens + (graph.encoder_nodes > 0 ? kMaxImageTokens : 0);
}

// Some of the tower's rows go into the text, so that the decoder is measured on both.
Status run_with_image(Backend& backend, const ModelSpec& graph, std::span<const Token> text) {
  const VisionConfig& vision = *graph.sight;
  const Grid grid = calibration_grid(sight);
  const std::size_t rows = sight.tokens_for(grid.size());
  std::vector<float> features(rows * graph.feature_width());
  SEDUM_TRY(backend.run({.state = backend.new_state().get(),
                         .frames = test_card(sight, grid),
                         .grid = grid,
                         .features = features.data()}));

  const std::size_t start = text.size() / 2;
  const std::size_t count = std::min(rows, kMaxImageTokens);
  std::vector<Token> tokens(text.begin(), text.end());
  tokens.insert(tokens.begin() + static_cast<std::ptrdiff_t>(start), count, -1);
  std::vector<const float*> seen(tokens.size());
  for (std::size_t index = 0; index < count; ++index)
    seen[start + index] = &features[index * rows / count * graph.feature_width()];
  return backend.run({.tokens = tokens, .state = backend.new_state().get(), .seen = seen.data()});
}

Status run_model(Backend& backend, const Original& model, std::span<const Token> tokens) {
  const ModelSpec& graph = model.graph;
  const std::unique_ptr<State> state = backend.new_state();
  if constexpr (!kChatOnly) {
    if (graph.sight) return run_with_image(backend, graph, tokens);
    if (graph.embedding) {
      std::vector<float> features(model.texts.size() * graph.feature_width());
      return backend.run({.tokens = model.tokens,
                          .state = state.get(),
                          .texts = model.texts,
                          .features = features.data()});
    }
    if (graph.hearing) SEDUM_TRY(backend.run({.state = state.get(), .frames = model.frames}));
  }
  return tokens.empty() ? Status() : backend.run({.tokens = tokens, .state = state.get()});
}

}  // namespace

Result<Calibration> calibrate(const Original& model, const Kernels& kernels, ThreadPool& pool,
                              Learning learning, const Progress& progress) {
  const ModelSpec& graph = model.graph;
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
      SEDUM_ASSIGN(siblings.inputs, model.directions.add(find_directions(
                                        kernels, pool, thinned(inputs[0]), siblings.smoothing)));
    }
    return report(progress, "calibrate", name, &node - graph.nodes.data() + 1, graph.nodes.size());
  };

  const std::size_t rows = step_rows(graph, tokens.size());
  SEDUM_ASSIGN(const auto backend, make_cpu_backend(graph, model.weights, kernels, pool,
                                                    {.max_rows = rows, .observer = observe}));
  SEDUM_TRY(run_model(*backend, model, tokens));
  calibration.caches = planner.plans();
  return calibration;
}

// Padding is part of what such a model hears, so some is left.
std::size_t calibration_samples(const AudioConfig& audio) {
  return hearing.most_samples() / (hearing.is_padded ? 4 : 3) * 3;
}

// The back end is made as it will be, and asked. Its scratch costs nothing until it is touched.
Result<std::size_t> calibration_bytes(const ModelSpec& graph, const Weights& weights,
                                      std::size_t tokens, std::span<const TextRows> texts,
                                      const Kernels& kernels, ThreadPool& pool, Learning learning) {
  const std::size_t rows = step_rows(graph, std::min({tokens, kMaxTokens, graph.context_length}));
  const auto ignore = [](const Node&, std::span<const FloatRows>) { return Status(); };
  SEDUM_ASSIGN(const auto backend, make_cpu_backend(graph, weights, kernels, pool,
                                                    {.max_rows = rows, .observer = ignore}));
  const std::unique_ptr<State> state = backend->new_state();
  std::size_t running = backend->costs().scratch_bytes + state->growth(0, rows);
  std::size_t encoder_rows = 0;  // At a pace of one.
  if constexpr (!kChatOnly) {
    if (graph.hearing) {
      encoder_rows = graph.hearing->most_rows;
      running += backend->growth_to_encode({.state = state.get()});
    } else if (graph.sight) {
      const Grid grid = calibration_grid(*graph.sight);
      const std::size_t floats = grid.size() * graph.sight->patch_floats();
      SEDUM_ASSIGN(const Mapping untouched, Mapping::zeroed(floats * sizeof(float)));
      const std::span frames(reinterpret_cast<const float*>(untouched.data()), floats);
      encoder_rows = graph.sight->tokens_for(grid.size());
      // The picture is drawn, and then cut into a growing list of patches. The tower's scratch is
      // freed before the decoder runs.
      const std::size_t tower =
          3 * frames.size_bytes() +
          backend->growth_to_encode({.state = state.get(), .frames = frames, .grid = grid});
      running = std::max(running, tower) + encoder_rows * graph.feature_width() * sizeof(float);
    } else if (graph.embedding && !texts.empty()) {
      encoder_rows = texts.back().end;
      const std::vector<Token> unread(encoder_rows);
      running +=
          backend->growth_to_encode({.tokens = unread, .state = state.get(), .texts = texts}) +
          texts.size() * graph.feature_width() * sizeof(float);
    }
  }

  std::size_t directions = 0;
  std::size_t attended = encoder_rows;
  for (NodeId id = 0; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    const std::size_t own = id < graph.encoder_nodes ? encoder_rows * node.pace : rows;
    if (node.op == Op::kAttention && id < graph.encoder_nodes) attended = std::max(attended, own);
    if (!node.multiplies() || learning != Learning::kEverything) continue;
    directions = std::max(directions, find_directions_bytes(std::min(own, kMaxTokens),
                                                            graph.weights[*node.weight].columns));
  }
  return running + directions + CachePlanner::bytes_for(graph, rows, attended);
}

}  // namespace sedum
