#pragma once

#include <nlohmann/json.hpp>

#include "base/json.h"

namespace sedum {

// Null if `object` is not one, or lacks the key.
template <typename AnyJson>
const AnyJson& member(const AnyJson& object, const char* key) {
  static const AnyJson kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

}  // namespace sedum
