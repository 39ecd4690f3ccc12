#pragma once

#include <random>

namespace sedum {

// The same numbers on every run and platform, so that a property test's failure can be repeated.
inline std::mt19937 seeded(unsigned seed) { return std::mt19937(seed); }

}  // namespace sedum
