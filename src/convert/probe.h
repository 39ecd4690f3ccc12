// Running a model on a short text, to see what a change to its weights does: which weights should
// get 8 bits in a 4-bit file, and how much a whole conversion has lost.
#pragma once

#include <optional>
#include <set>

#include "convert/calibration.h"
#include "convert/quantiser.h"

namespace sedum {

// Rounds each weight alone to int4 and runs the model, to see how far its predictions move. Then
// takes those that move them most for their size, until `spare_bytes` are spent.
Result<std::set<WeightId>> choose_int8_weights(const Original& model,
                                               const Calibration& calibration,
                                               const Quantiser& quantiser, std::size_t spare_bytes,
                                               const Progress& progress);

// The most memory that it takes. Only the weights' shapes and encodings matter.
Result<std::size_t> choosing_bytes(const ModelSpec& spec, const Weights& weights,
                                   const Quantiser& quantiser);

// The mean KL divergence, in nats, of the predictions of the file at `path` from those of
// `weights`. Nothing if the memory ceiling has no room to measure it.
Result<std::optional<double>> divergence_of_file(const std::string& path, const ModelSpec& spec,
                                                 const Weights& weights,
                                                 std::span<const Token> tokens,
                                                 const Quantiser& tools);

}  // namespace sedum
