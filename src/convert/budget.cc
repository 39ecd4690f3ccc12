#include "convert/budget.h"

#include <algorithm>
#include <cmath>

#include "convert/probe.h"
#include "convert/recipe.h"

namespace sedum {
namespace {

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
    if (!weight_spec.multiplied || is_output_head(spec, id)) continue;
    rounded = std::max(rounded,
                       encoded_bytes(Encoding::kInt4Tiles, weight_spec.rows, weight_spec.columns) +
                           quantiser.working_bytes(weight_spec.rows, weight_spec.columns));
  }
  SEDUM_ASSIGN(const std::size_t rough, prediction_bytes(spec, weights, kProbeTokens, quantiser));
  return rounded + rough + kProbeTokens * spec.vocabulary_size * sizeof(float);
}

}  // namespace sedum
