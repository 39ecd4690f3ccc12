// Spending a size budget: which weights get 8 bits in a 4-bit file.
#pragma once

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

}  // namespace sedum
