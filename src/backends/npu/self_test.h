// A short job on the NPU and on the CPU, before the NPU is given any real one.
//
// The values that overflow fp16 are mostly a model's own, and show in the first token of any text.
// And a provider's compiler can be wrong with no error at all.
#pragma once

#include "backends/npu/pipeline.h"

namespace sedum::npu {

// Fails with kUnsupported if the work overflows, or if the two disagree.
Status run_self_test(Pipeline& pipeline, const Graph& graph, Device& device);

}  // namespace sedum::npu
