// How much KL divergence each choice of precision would add to a chat model's predictions.
//
// A small error e in any value adds (g . e)^2 / 2, on average, where g is the gradient of a random
// mixture of the logits whose covariance is their Fisher information. So one backward pass prices
// every error at once. The errors themselves are measured, by rounding a sample of each weight's
// rows at each width. The text is not the one that was calibrated on, which error feedback favours.
#pragma once

#include <array>
#include <map>

#include "convert/calibration.h"
#include "convert/quantiser.h"

namespace sedum {

// All figures are in nats for each token.
struct WeightSensitivity {
  std::array<double, kIntegerFormatCount> by_format{};
  double with_residual = 0;  // For the head: at int4, with a second plane.
};

struct Sensitivities {
  std::map<WeightId, WeightSensitivity> weights;  // Of the decoder.
  std::vector<double> narrow_values;              // By KV cache: of 4-bit values.
};

// More tokens give steadier figures, and take longer. `scratch` is an empty file.
Result<Sensitivities> measure_sensitivities(const Original& model, const Calibration& calibration,
                                            std::span<const Token> tokens, File scratch,
                                            const Quantiser& tools, const Progress& progress);

// The most memory that it takes. Only the weights' shapes and encodings matter.
Result<std::size_t> sensitivity_bytes(const ModelSpec& spec, const Weights& weights,
                                      std::size_t tokens, const Quantiser& tools);

}  // namespace sedum
