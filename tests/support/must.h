#pragma once

#include <stdexcept>

#include "base/result.h"

namespace sedum {

// The value. An error ends the test, or the benchmark, with its message.
template <typename T>
T must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(result.error().message);
  return *std::move(result);
}

}  // namespace sedum
