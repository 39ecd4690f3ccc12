// Choosing a kernel set at run time.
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
