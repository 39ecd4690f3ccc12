// The `main` of a program through which the Python tests reach the library's internals.
#pragma once

#include <cstdio>
#include <exception>
#include <span>
#include <string>
#include <vector>

#include "base/result.h"

namespace sedum {

inline int run_probe(Status (*probe)(std::span<const std::string>), int count, char** values) try {
  const Status status = probe(std::vector<std::string>(values + 1, values + count));
  if (!status.ok()) std::fprintf(stderr, "%s\n", status.error().message.c_str());
  return status.ok() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}

}  // namespace sedum
