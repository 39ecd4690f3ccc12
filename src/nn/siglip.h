// The vision tower that SmolVLM, LFM2-VL and Gemma 3 share: SigLIP's transformer over patches.
#pragma once

#include "graph/functions.h"
#include "nn/config.h"
#include "nn/model_spec.h"

namespace sedum {

// The converter gathers the checkpoint's processor settings under this key. Without it, a
// multimodal model is built for text alone.
inline constexpr const char* kProcessorKey = "processor";

inline constexpr std::size_t kMaxTilePatches = 1 << 14;

struct Tower {
  std::size_t merged;            // As in VisionConfig.
  std::size_t most_patches = 0;  // Set for SigLIP 2, whose tiles keep their own shape.
  bool is_bidirectional = false;
};

// The config's `vision_config`, with Transformers' defaults.
Config tower_config(const Config& config);
// Patches along a side of the grid that positions were learned on.
std::size_t learned_side(const Config& tower);
// Gives a row for each patch, after the last norm.
Value siglip(ModelBuilder& builder, const Config& config, Tower tower);

}  // namespace sedum
