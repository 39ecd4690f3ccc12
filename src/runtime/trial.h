// Timing a back end on a job that is typical of its model.
#pragma once

#include "backends/agreement.h"
#include "backends/backend.h"
#include "graph/graph.h"

namespace sedum {

struct TrialOutput {
  OutputKind kind;
  std::vector<float> values;
};

struct TrialResult {
  double seconds;                    // Of the best of a few runs.
  std::vector<TrialOutput> outputs;  // Of each encoding, and of the last token.
};

// The job has each kind of work that the graph has: a window of sound, a tile or some texts to
// encode, a prompt, and a reply.
Result<TrialResult> time_typical_job(Backend& backend, const ModelSpec& graph);

// Fails if they differ by far more than rounding would make them.
Status check_agreement(const TrialResult& own, const TrialResult& cpu);

}  // namespace sedum
