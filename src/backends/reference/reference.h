// The back end that the others are tested against: unfused, on one thread, with f32 activations and
// an f32 cache, whatever the weights' encoding.
#pragma once

#include "backends/backend.h"
#include "graph/weights.h"

namespace sedum {

std::unique_ptr<Backend> make_reference_backend(const ModelSpec& graph, const Weights& weights);

}  // namespace sedum
