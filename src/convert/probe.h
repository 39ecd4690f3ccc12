// Running a model on a short text, to see what a change to its weights does.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/token.h"
#include "convert/quantiser.h"
#include "graph/weights.h"
#include "nn/model_spec.h"
#include "platform/pager.h"

namespace sedum {

// The probabilities of the next token, after each token.
Result<std::vector<float>> predict(const ModelSpec& spec, const Weights& weights,
                                   std::span<const Token> tokens, const Quantiser& tools,
                                   Pager* pager = nullptr);
// The most memory that it takes for this many tokens, with its result.
Result<std::size_t> prediction_bytes(const ModelSpec& spec, const Weights& weights,
                                     std::size_t tokens, const Quantiser& tools);

// The mean KL divergence, in nats, of the predictions of the file at `path` from those of
// `weights`. Nothing if the memory ceiling has no room to measure it.
Result<std::optional<double>> divergence_of_file(const std::string& path, const ModelSpec& spec,
                                                 const Weights& weights,
                                                 std::span<const Token> tokens,
                                                 const Quantiser& tools);

}  // namespace sedum
