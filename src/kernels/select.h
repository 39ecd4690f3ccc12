// Choosing a kernel set at run time. The library is built for the baseline processor and holds
// every set of its architecture, so one binary runs everywhere and uses the best instructions that
// it finds.
#pragma once

#include <vector>

#include "base/result.h"
#include "kernels/table.h"

namespace sedum {

// The sets that this processor can run, from the slowest to the fastest.
std::vector<const Kernels*> available_kernels();

// The fastest set, or the one that $SEDUM_ISA names.
Result<const Kernels*> select_kernels();

}  // namespace sedum
