// Timing a back end on a job that is typical of its model.
#pragma once

#include "backends/agreement.h"
#include "backends/backend.h"
#include "graph/graph.h"

namespace sedum {

struct BenchmarkOutput {
  OutputKind kind;
  std::vector<float> values;
};

struct BenchmarkResult {
  double seconds;                        // Of the best of a few runs.
  std::vector<BenchmarkOutput> outputs;  // Of each encoding, and of the last token.
};

// The job has each kind of work that the model has: an input to encode, a prompt and a reply.
Result<BenchmarkResult> time_typical_job(Backend& backend, const ModelGraphs& model);

// Fails if they differ by far more than rounding would make them.
Status check_agreement(const BenchmarkResult& own, const BenchmarkResult& cpu);

}  // namespace sedum
