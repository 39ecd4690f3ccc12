// How a KV cache stores its keys and values. The converter chooses a precision for each layer, and
// all else that follows from that choice is in this table. Kernels include it, so it holds only
// constants and functions of internal linkage.
#pragma once

#include <cstddef>

namespace sedum {

enum class CachePrecision { kF32, kInt16, kInt8, kK8V4 };

struct CacheEncoding {
  const char* name;  // Files store it, so it can never change.
  std::size_t key_bits;
  std::size_t value_bits;
  // Whether keys and queries are smoothed, and they and the values go through a Hadamard transform.
  // That spreads outliers, so that one scale for each position and head is enough.
  bool uses_hadamard;
};

inline constexpr std::size_t kCachePrecisionCount = 4;
inline constexpr CacheEncoding kCacheEncodings[kCachePrecisionCount] = {
    {.name = "f32", .key_bits = 32, .value_bits = 32, .uses_hadamard = false},
    {.name = "int16", .key_bits = 16, .value_bits = 16, .uses_hadamard = false},
    {.name = "int8", .key_bits = 8, .value_bits = 8, .uses_hadamard = true},
    {.name = "k8v4", .key_bits = 8, .value_bits = 4, .uses_hadamard = true},
};

static constexpr std::size_t index_of(CachePrecision precision) {
  return static_cast<std::size_t>(precision);
}

static constexpr CacheEncoding encoding_of(CachePrecision precision) {
  return kCacheEncodings[index_of(precision)];
}

}  // namespace sedum
