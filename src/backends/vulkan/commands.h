// Work for the GPU, as plain values. Two steps that give equal commands share one recording.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <variant>

#include "base/bytes.h"

namespace sedum::vulkan {

using Count = std::uint32_t;
#include "backends/vulkan/shaders/calls.h"

// Sizes that reach a shader are of ranges, which are held to the device's 32-bit limit.
constexpr Count count(std::size_t size) { return static_cast<Count>(size); }

// No device asks more of a range's offset.
inline constexpr std::size_t kRangeAlignment = 256;

class Buffer;

// In bytes. One with no buffer is absent.
struct Range {
  const Buffer* buffer = nullptr;
  std::size_t offset = 0;
  std::size_t size = 0;

  Range from(std::size_t start) const {
    return buffer == nullptr ? *this : part(start, size - start);
  }
  Range part(std::size_t start, std::size_t length) const {
    return {buffer, offset + start, length};
  }
  bool operator==(const Range&) const = default;
};

enum class Shader {
  kAttention,
  kConvolve,
  kDeltaRule,
  kFewFloats,
  kFewTiles,
  kFewTilesByDots,
  kHeads,
  kManyFloats,
  kManyTiles,
  kManyTilesByDots,
  kMerge,
  kNeighbours,
  kRows,
  kMatrixTiles,
};

struct Kernel {
  Shader shader;
  std::array<Count, 9> constants{};  // By their `constant_id`.

  auto operator<=>(const Kernel&) const = default;
};

using CallWords = std::array<Count, 16>;

template <typename Call>
CallWords words_of(const Call& call) {
  static_assert(sizeof call <= sizeof(CallWords));
  CallWords words{};
  std::memcpy(words.data(), &call, sizeof call);
  return words;
}

struct Dispatch {
  Kernel kernel;
  CallWords call;
  // A shader's bindings are those that it only reads, and then from `outputs` on the rest.
  std::array<Range, kBindings> bindings;
  std::size_t outputs;
  std::array<std::size_t, 3> groups;

  bool operator==(const Dispatch&) const = default;
};

struct Copy {
  Range from;
  Range to;

  bool operator==(const Copy&) const = default;
};

using Command = std::variant<Dispatch, Copy>;

}  // namespace sedum::vulkan
