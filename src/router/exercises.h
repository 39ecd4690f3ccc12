// The built-in examples, to which a model's default calibration is fitted.
//
// They are model-written. Many are made from patterns with drawn values, which keeps the library
// small. docs/internals/router.md describes the files in exercises/.
#pragma once

#include "router/examples.h"

namespace sedum::router {

// Of both kinds, for reserving memory before they are made.
inline constexpr std::size_t kMostBuiltInExamples = 3400;

// Requests that are labelled as easy or hard, and need no reply. The first quarter is a fair
// sample.
Result<std::vector<Example>> labelled_requests();

// Exercises whose replies can be graded. Those that have the same tools are together.
Result<std::vector<Example>> graded_exercises();

// It changes with either, so that a release with better ones fits again.
std::uint32_t exercises_version();

}  // namespace sedum::router
