// Running a model on a short text, to see what a change to its weights does.
#pragma once

#include <span>
#include <vector>

#include "base/token.h"
#include "convert/quantiser.h"
#include "graph/weights.h"

namespace sedum {

// The probabilities of the next token, after each token.
Result<std::vector<float>> predict(const Graph& graph, const Weights& weights,
                                   std::span<const Token> tokens, const Quantiser& tools);

// The mean KL divergence, in nats, of the predictions of the file at `path` from those of
// `weights`.
Result<double> divergence_of_file(const std::string& path, const Graph& graph,
                                  const Weights& weights, std::span<const Token> tokens,
                                  const Quantiser& tools);

}  // namespace sedum
