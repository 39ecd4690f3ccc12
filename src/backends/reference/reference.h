// The back end that the others are tested against: unfused, on one thread, with f32 activations and
// an f32 KV cache, whatever the weights' encoding. reference.cc is the place to learn how a model
// runs.
#pragma once

#include "backends/backend.h"
#include "graph/weights.h"

namespace sedum {

std::unique_ptr<Backend> make_reference_backend(const ModelGraphs& model, const Weights& weights);

}  // namespace sedum
