// What the speech families read in the same way.
#pragma once

#include <algorithm>
#include <cmath>

#include "graph/builder.h"
#include "nn/config.h"

namespace sedum {

inline constexpr std::size_t kMaxSpeechLayers = 256;

inline std::size_t mel_bins(const Config& config) {
  return config.size("num_mel_bins", {.fallback = 80, .most = 256});
}

inline Heads heads_across(std::size_t width, std::size_t count) {
  const std::size_t head_dim = std::max<std::size_t>(width / count, 1);
  return {.head_dim = head_dim, .scale = 1 / std::sqrt(static_cast<float>(head_dim))};
}

}  // namespace sedum
