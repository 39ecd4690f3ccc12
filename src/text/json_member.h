#pragma once

#include <nlohmann/json.hpp>

#include "base/json.h"

namespace sedum {

// Null if `object` is not one, or lacks the key.
inline const Json& member(const Json& object, const char* key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

}  // namespace sedum
