#include "convert/probe.h"

#include <algorithm>
#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "convert/recipe.h"
#include "format/reader.h"
#include "platform/memory_budget.h"
#include "platform/reservation.h"

namespace sedum {
namespace {

// The probabilities of the next token, after each token.
Result<std::vector<float>> predict(const ModelSpec& spec, const Weights& weights,
                                   std::span<const Token> tokens, const Quantiser& tools,
                                   Pager* pager = nullptr) {
  tokens = tokens.first(std::min(tokens.size(), spec.context_length));
  const std::size_t width = spec.vocabulary_size;
  SEDUM_ASSIGN(const auto backend, make_cpu_backend(spec, weights, tools.kernels, tools.pool,
                                                    {.max_rows = tokens.size(), .pager = pager}));
  std::vector<float> values(tokens.size() * width);
  SEDUM_TRY(backend->run({.graph = spec.decoder(),
                          .state = backend->new_state().get(),
                          .input = {.tokens = tokens},
                          .output = {.rows = tokens.size(), .values = values.data()}}));
  for (float* row = values.data(); row < values.data() + values.size(); row += width) {
    const float total =
        tools.kernels.exponentials(row, *std::max_element(row, row + width), 1, width, row);
    tools.kernels.scale(row, 1 / total, nullptr, width, row);
  }
  return values;
}

// The most memory that it takes for this many tokens, with its result.
Result<std::size_t> prediction_bytes(const ModelSpec& spec, const Weights& weights,
                                     std::size_t tokens, const Quantiser& tools) {
  SEDUM_ASSIGN(const auto backend,
               make_cpu_backend(spec, weights, tools.kernels, tools.pool, {.max_rows = tokens}));
  return backend->costs().scratch_bytes + backend->new_state()->growth(0, tokens) +
         tokens * spec.vocabulary_size * sizeof(float);
}

// The model runs once for each weight, so the text must be short.
constexpr std::size_t kProbeTokens = 48;

struct Candidate {
  WeightId id;
  std::size_t extra_bytes;
  double distance_per_byte;
};

Result<std::vector<float>> predict(const Original& model, const Weights& weights,
                                   const Quantiser& tools) {
  // From the middle of the calibration text, so that it starts on an ordinary token.
  const auto later = model.tokens.subspan(model.tokens.size() / 8);
  return predict(model.spec, weights, later.first(std::min(later.size(), kProbeTokens)), tools);
}

// Hellinger's distance. For small changes it is in proportion to the KL divergence, and unlike that
// it cannot be led by one token that was all but ruled out.
double distance(const std::vector<float>& exact, const std::vector<float>& rough) {
  double sum = 0;
  for (std::size_t index = 0; index < exact.size(); ++index) {
    const float difference = std::sqrt(exact[index]) - std::sqrt(rough[index]);
    sum += difference * difference;
  }
  return sum;
}

Result<double> distance_with_int4(const Original& model, const Siblings& siblings, WeightId id,
                                  const Quantiser& quantiser, const std::vector<float>& exact) {
  Weights weights = model.weights;
  Tensor& weight = weights.tensors[id];
  std::vector<std::uint8_t> tiles;
  tiles.reserve(encoded_bytes(Encoding::kInt4Tiles, weight.rows, weight.columns));
  SEDUM_ASSIGN(const InputDirections inputs, model.directions.read(siblings.inputs));
  SEDUM_TRY(quantiser.encode(weight, {Encoding::kInt4Tiles, siblings.smoothing, inputs},
                             [&](Bytes piece) {
                               tiles.insert(tiles.end(), piece.begin(), piece.end());
                               return Status();
                             }));
  weight = {Encoding::kInt4Tiles,
            weight.rows,
            weight.columns,
            tiles.data(),
            hadamard_block_for(siblings.smoothing.size()),
            siblings.smoothing.data()};
  SEDUM_ASSIGN(const std::vector<float> rough, predict(model, weights, quantiser));
  return distance(exact, rough);
}

}  // namespace

Result<std::set<WeightId>> choose_int8_weights(const Original& model,
                                               const Calibration& calibration,
                                               const Quantiser& quantiser, std::size_t spare_bytes,
                                               const Progress& progress) {
  SEDUM_ASSIGN(const std::vector<float> exact, predict(model, model.weights, quantiser));
  std::vector<Candidate> candidates;
  for (const Siblings& siblings : calibration.groups) {
    for (const WeightId id : siblings.weights) {
      const WeightSpec& weight_spec = model.spec.weights[id];
      // The head's second plane already does for it what 8 bits would.
      if (!weight_spec.multiplied || is_output_head(model.spec, id)) continue;
      // A few tokens tell little about experts, most of which they never reach.
      if (weight_spec.origin.experts > 0 || model.on_grid.contains(id)) continue;
      // Text tells nothing about a tower's weights.
      if (weight_spec.graph != model.spec.decoder()->index) continue;
      SEDUM_TRY(report(progress, "calibrate", weight_spec.name, id, model.spec.weights.size()));
      const std::size_t extra =
          encoded_bytes(Encoding::kInt8Tiles, weight_spec.rows, weight_spec.columns) -
          encoded_bytes(Encoding::kInt4Tiles, weight_spec.rows, weight_spec.columns);
      if (extra > spare_bytes) continue;
      SEDUM_ASSIGN(const double moved, distance_with_int4(model, siblings, id, quantiser, exact));
      candidates.push_back(
          {id, extra, std::isfinite(moved) ? moved / static_cast<double>(extra) : INFINITY});
    }
  }

  std::ranges::stable_sort(candidates, std::greater(), &Candidate::distance_per_byte);
  std::set<WeightId> chosen;
  for (const Candidate& candidate : candidates) {
    if (candidate.extra_bytes > spare_bytes) continue;
    spare_bytes -= candidate.extra_bytes;
    chosen.insert(candidate.id);
  }
  return chosen;
}

Result<std::size_t> choosing_bytes(const ModelSpec& spec, const Weights& weights,
                                   const Quantiser& quantiser) {
  std::size_t rounded = 0;
  for (WeightId id = 0; id < spec.weights.size(); ++id) {
    const WeightSpec& weight_spec = spec.weights[id];
    if (!weight_spec.multiplied || is_output_head(spec, id) || weight_spec.origin.experts > 0)
      continue;
    rounded = std::max(rounded,
                       encoded_bytes(Encoding::kInt4Tiles, weight_spec.rows, weight_spec.columns) +
                           quantiser.working_bytes(weight_spec.rows, weight_spec.columns));
  }
  SEDUM_ASSIGN(const std::size_t rough, prediction_bytes(spec, weights, kProbeTokens, quantiser));
  return rounded + rough + kProbeTokens * spec.vocabulary_size * sizeof(float);
}

Result<std::optional<double>> divergence_of_file(const std::string& path, const ModelSpec& spec,
                                                 const Weights& weights,
                                                 std::span<const Token> tokens,
                                                 const Quantiser& tools) {
  constexpr std::size_t kMostTokens = 128;
  constexpr float kLeastProbability = 1e-18F;  // The kernels round any less to zero.
  tokens = tokens.first(std::min({tokens.size(), kMostTokens, spec.context_length}));
  SEDUM_ASSIGN(const std::size_t each, prediction_bytes(spec, weights, tokens.size(), tools));
  if (!MemoryBudget::shared().has_spare(2 * each)) return std::optional<double>();
  SEDUM_ASSIGN(const Reservation room, Reservation::of(2 * each));
  SEDUM_ASSIGN(Mapping mapping, Mapping::of_file(path));
  SEDUM_ASSIGN(const ModelFile file, ModelFile::open(std::move(mapping), path));
  Pager pager(file.mapping(), file.section(Section::kStreamed), file.section(Section::kExperts));
  if (MemoryBudget::shared().ceiling() != 0) pager.keep_at_most(0);
  const std::vector precisions(spec.kv_caches.size(), CachePrecision::kF32);
  SEDUM_ASSIGN(const Weights written, bind_weights(spec, file, precisions));
  SEDUM_ASSIGN(const std::vector<float> exact, predict(spec, weights, tokens, tools));
  SEDUM_ASSIGN(const std::vector<float> rough, predict(spec, written, tokens, tools, &pager));
  double sum = 0;
  for (std::size_t index = 0; index < exact.size(); ++index) {
    sum += exact[index] *
           std::log((exact[index] + kLeastProbability) / (rough[index] + kLeastProbability));
  }
  return std::optional(sum / static_cast<double>(tokens.size()));
}

}  // namespace sedum
