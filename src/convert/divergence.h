// Running a converted file on a short text, to see how much the whole conversion has lost.
#pragma once

#include <optional>

#include "base/token.h"
#include "convert/quantiser.h"
#include "graph/weights.h"
#include "nn/model_spec.h"

namespace sedum {

// The mean KL divergence, in nats, of the predictions of the file at `path` from those of
// `weights`. Nothing if the memory ceiling has no room to measure it.
Result<std::optional<double>> divergence_of_file(const std::string& path, const ModelSpec& spec,
                                                 const Weights& weights,
                                                 std::span<const Token> tokens,
                                                 const Quantiser& tools);

}  // namespace sedum
