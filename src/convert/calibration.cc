#include "convert/calibration.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "backends/cpu/cpu_backend.h"
#include "base/build.h"
#include "convert/calibration_image.h"
#include "convert/experts.h"
#include "convert/smoothing.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxTokens = 640;
constexpr std::size_t kMaxImageTokens = 128;
constexpr std::size_t kFlexibleSide = 32;  // In patches, for a tower that takes any grid.

Siblings siblings_of(const Original& model, const Graph& graph, NodeId input,
                     std::span<const double> input_squares) {
  Siblings siblings;
  std::vector<double> weight_squares(input_squares.size());
  for (const NodeId reader : graph.nodes[input].readers) {
    if (const ops::Linear* layer = graph.nodes[reader].matmul())
      siblings.weights.push_back(layer->weight);
    if (const auto* experts = graph.nodes[reader].as<ops::Experts>())
      siblings.weights.insert(siblings.weights.end(), {experts->gate, experts->up});
  }
  for (const WeightId id : siblings.weights) {
    // Each counts alike. By size, queries and keys would drown the values, which matter more.
    const std::vector<double>& own = model.column_squares[id];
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
  const std::size_t side = kFlexibleSide / vision.merged * vision.merged;
  return vision.grid.size() > 0 ? vision.grid : Grid{side, side};
}

// The most rows that go through a stage at once.
std::size_t step_rows(const ModelSpec& spec, std::size_t tokens) {
  if (!spec.decoder()) return kMaxTokens;
  return tokens + (spec.encoder() != nullptr ? kMaxImageTokens : 0);
}

// Adds its rows to `features`.
Status run_tower(Backend& backend, const Graph& tower, const StepInput& input,
                 std::vector<float>& features) {
  const std::size_t rows = input.grid.size() / tower.input.row_multiplier;
  const std::size_t start = features.size();
  features.resize(start + rows * tower.result_width());
  return backend.run({.graph = &tower,
                      .state = backend.new_state().get(),
                      .input = input,
                      .output = {.rows = rows, .values = &features[start]}});
}

// Some of the towers' rows go into the text, so that the decoder is measured on them too.
Status run_with_towers(Backend& backend, const Original& model, std::span<const Token> text) {
  const ModelSpec& spec = model.spec;
  const Grid grid = calibration_grid(*spec.vision);
  std::vector<float> features;
  SEDUM_TRY(run_tower(backend, *spec.encoder(),
                      {.values = calibration_image(*spec.vision, grid), .grid = grid}, features));
  if (spec.sound) {
    const Grid frames = spec.sound->grid_for(model.frames.size() / spec.sound->bins);
    SEDUM_TRY(
        run_tower(backend, spec.sound_tower(), {.values = model.frames, .grid = frames}, features));
  }

  const std::size_t rows = features.size() / spec.encoder()->result_width();
  const std::size_t start = text.size() / 2;
  const std::size_t count = std::min(rows, kMaxImageTokens);
  std::vector<Token> tokens(text.begin(), text.end());
  tokens.insert(tokens.begin() + static_cast<std::ptrdiff_t>(start), count, -1);
  std::vector<const float*> injected(tokens.size());
  for (std::size_t index = 0; index < count; ++index)
    injected[start + index] = &features[index * rows / count * spec.encoder()->result_width()];
  return backend.run({.graph = spec.decoder(),
                      .state = backend.new_state().get(),
                      .input = {.tokens = tokens, .injected_rows = injected.data()}});
}

Status run_model(Backend& backend, const Original& model, std::span<const Token> tokens) {
  const ModelSpec& spec = model.spec;
  const std::unique_ptr<State> state = backend.new_state();
  if (kHasImages && spec.vision) return run_with_towers(backend, model, tokens);
  if (kHasEmbeddings && spec.embedding) {
    std::vector<float> features(model.texts.size() * spec.encoder()->result_width());
    return backend.run({.graph = spec.encoder(),
                        .state = state.get(),
                        .input = {.tokens = model.tokens, .sequences = model.texts},
                        .output = {.rows = model.texts.size(), .values = features.data()}});
  }
  if (kHasSpeech && spec.audio) {
    const Graph& encoder = *spec.encoder();
    const std::size_t rows =
        encoder.nodes.back().is<ops::Output>() ? encoder.input.step_rows(model.frames.size()) : 0;
    std::vector<float> results(rows * encoder.result_width());
    SEDUM_TRY(backend.run({.graph = &encoder,
                           .state = state.get(),
                           .input = {.values = model.frames},
                           .output = {.rows = rows, .values = results.data()}}));
  }
  if (tokens.empty()) return {};
  return backend.run({.graph = spec.decoder(), .state = state.get(), .input = {.tokens = tokens}});
}

}  // namespace

Result<DirectionsFile::Entry> DirectionsFile::add(const InputDirections& inputs) {
  const Entry entry{size_, inputs.directions.size(), inputs.rank, inputs.damping};
  const Bytes bytes = bytes_of(std::span(inputs.directions));
  SEDUM_TRY(file_.write_at(size_, bytes));
  size_ += bytes.size();
  return entry;
}

Result<InputDirections> DirectionsFile::read(const Entry& entry) const {
  InputDirections inputs{entry.rank, std::vector<float>(entry.floats), entry.damping};
  const std::span out(reinterpret_cast<std::uint8_t*>(inputs.directions.data()),
                      entry.floats * sizeof(float));
  if (read_exactly(file_.descriptor(), entry.offset, out)) return inputs;
  return fail(ErrorKind::kIo, "cannot read a file beside {}", file_.path());
}

Result<Calibration> calibrate(const Original& model, const Kernels& kernels, ThreadPool& pool,
                              Learning learning, const Progress& progress) {
  const ModelSpec& spec = model.spec;
  const auto tokens =
      model.tokens.first(std::min({model.tokens.size(), kMaxTokens, spec.context_length}));
  if (tokens.empty() && spec.takes_tokens())
    return fail(ErrorKind::kCorrupt, "the chat template drops every message");

  Calibration calibration;
  CachePlanner planner(spec);
  std::set<const Node*> measured;
  std::size_t all_nodes = 0;
  for (const Graph& graph : spec.graphs) all_nodes += graph.nodes.size();
  std::size_t done_nodes = 0;
  const auto observe = [&](const Graph& graph, NodeId id, const ValueReader& value_of) -> Status {
    ++done_nodes;
    if (const auto use = graph.nodes[id].kv_cache_use()) planner.observe(graph, *use, value_of);
    const auto* experts = graph.nodes[id].as<ops::Experts>();
    if (experts != nullptr && learning == Learning::kEverything) {
      calibration.groups.push_back(
          {{experts->down}, shared_signs(spec.weights[experts->down].columns)});
      SEDUM_ASSIGN(calibration.experts.emplace_back(),
                   measure_experts(model, *experts, value_of(experts->input),
                                   value_of(experts->router_logits), {kernels, pool}));
    }
    const ops::Linear* layer = graph.nodes[id].matmul();
    if (layer == nullptr || !measured.insert(&graph.nodes[layer->input]).second) return {};
    const std::string& name = spec.weights[layer->weight].name;
    const FloatRows input = value_of(layer->input);
    const std::vector<double> squares = column_mean_squares(input);
    if (!std::ranges::all_of(squares, [](double square) { return std::isfinite(square); })) {
      return fail(ErrorKind::kCorrupt,
                  "the checkpoint is damaged: the input of `{}` is not a finite number", name);
    }
    if (learning == Learning::kEverything) {
      Siblings& siblings =
          calibration.groups.emplace_back(siblings_of(model, graph, layer->input, squares));
      SEDUM_ASSIGN(siblings.inputs, model.directions.add(find_directions(
                                        kernels, pool, thinned(input), siblings.smoothing)));
    }
    return report(progress, "calibrate", name, done_nodes, all_nodes);
  };

  const std::size_t rows = step_rows(spec, tokens.size());
  SEDUM_ASSIGN(const auto backend, make_cpu_backend(spec, model.weights, kernels, pool,
                                                    {.max_rows = rows, .observer = observe}));
  SEDUM_TRY(run_model(*backend, model, tokens));
  calibration.caches = planner.plans();
  return calibration;
}

std::vector<Siblings> group_unmeasured(const Original& model) {
  std::vector<Siblings> groups;
  const auto add_graph = [&](const Graph& graph) {
    std::set<NodeId> inputs;
    for (const Node& node : graph.nodes) {
      const ops::Linear* layer = node.matmul();
      if (layer == nullptr || model.spec.weights[layer->weight].graph != graph.index) continue;
      const std::vector<double> even(graph.nodes[layer->input].columns, 1);
      if (inputs.insert(layer->input).second)
        groups.push_back(siblings_of(model, graph, layer->input, even));
    }
  };
  if (model.spec.draft_head) add_graph(model.spec.draft_head->graph);
  for (const Graph& graph : model.spec.graphs) {
    if (graph.input.kind == InputKind::kRows) add_graph(graph);
  }
  return groups;
}

// Padding is part of such a model's input, so some is left.
std::size_t calibration_samples(const AudioConfig& audio) {
  if (audio.decoding == SpeechDecoding::kChat) return audio.most_samples() / 3;
  return audio.most_samples() / (audio.is_padded ? 4 : 3) * 3;
}

// The back end is made as it will be, and asked. Its scratch costs nothing until it is touched.
Result<std::size_t> calibration_bytes(const ModelSpec& spec, const Weights& weights,
                                      std::size_t tokens, std::span<const Sequence> texts,
                                      const Kernels& kernels, ThreadPool& pool, Learning learning) {
  const std::size_t rows = step_rows(spec, std::min({tokens, kMaxTokens, spec.context_length}));
  const auto ignore = [](const Graph&, NodeId, const ValueReader&) { return Status(); };
  SEDUM_ASSIGN(const auto backend, make_cpu_backend(spec, weights, kernels, pool,
                                                    {.max_rows = rows, .observer = ignore}));
  const std::unique_ptr<State> state = backend->new_state();
  std::size_t running = backend->costs().scratch_bytes + state->growth(0, rows);
  std::size_t encoder_rows = 0;  // Of its step.
  const auto growth_for = [&](const StepInput& input) {
    return backend->growth({.graph = spec.encoder(), .state = state.get(), .input = input});
  };
  if (kHasSpeech && spec.audio) {
    encoder_rows = spec.audio->most_rows;
    running += growth_for({}) + encoder_rows * spec.encoder()->result_width() * sizeof(float);
  } else if (kHasImages && spec.vision) {
    const Grid grid = calibration_grid(*spec.vision);
    const std::size_t floats = grid.size() * spec.vision->patch_floats();
    encoder_rows = spec.vision->tokens_for(grid.size());
    // The picture is drawn, and then cut into a growing list of patches. The tower's scratch is
    // freed before the decoder runs.
    std::size_t tower = 3 * floats * sizeof(float) + growth_for({.grid = grid});
    if (spec.sound) {
      const Grid frames = spec.sound->grid_for(calibration_samples(*spec.sound) / kFrameSamples);
      const Step step{&spec.sound_tower(), state.get(), {.grid = frames}};
      tower = std::max(tower, backend->growth(step));
      encoder_rows += step.rows();
    }
    running = std::max(running, tower) +
              2 * encoder_rows * spec.encoder()->result_width() * sizeof(float);
  } else if (kHasEmbeddings && spec.embedding && !texts.empty()) {
    encoder_rows = texts.back().end;
    const std::vector<Token> unread(encoder_rows);
    running += growth_for({.tokens = unread, .sequences = texts}) +
               texts.size() * spec.encoder()->result_width() * sizeof(float);
  }

  std::size_t directions = 0;
  std::size_t attended = encoder_rows;
  for (const Graph& graph : spec.graphs) {
    for (const Node& node : graph.nodes) {
      const std::size_t own = graph.is_decoder() ? rows : encoder_rows * node.row_multiplier;
      if (node.is<ops::Attention>() && !graph.is_decoder()) attended = std::max(attended, own);
      if (learning != Learning::kEverything) continue;
      if (const auto* experts = node.as<ops::Experts>())
        directions = std::max(directions, measuring_bytes(spec, *experts, own, {kernels, pool}));
      if (node.matmul() == nullptr) continue;
      const std::size_t columns = spec.weights[node.matmul()->weight].columns;
      directions = std::max(directions, find_directions_bytes(std::min(own, kMaxTokens), columns));
    }
  }
  return running + directions + CachePlanner::bytes_for(spec, rows, attended);
}

}  // namespace sedum
