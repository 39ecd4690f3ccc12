// What a vision model's tower takes: one tile of an image, as a grid of square patches.
#pragma once

#include "graph/graph.h"

namespace sedum {

// The converter gathers the checkpoint's processor settings under this key. Without it, a
// multimodal model is built for text alone.
inline constexpr const char* kProcessorKey = "processor";

// Files of Gemma 4 and Qwen3.5 may have those settings and no tower, since the first release left
// their towers out. So the converter also sets this key.
inline constexpr const char* kHasTowersKey = "has_towers";

enum class PatchOrder { kChannelsFirst, kChannelsLast };

struct VisionConfig {
  std::size_t patch_pixels;  // Along a side.
  PatchOrder order;
  std::size_t merged;  // A square of patches with this side becomes one of the decoder's tokens.
  Grid grid;           // In patches: that of every tile, or empty if tiles differ.
  std::size_t most_patches;
  bool is_bidirectional = false;  // In the decoder, a tile's tokens all see each other.
  bool has_grid_rope = false;     // There, they have rows and columns for positions.
  std::size_t frames = 1;         // A tower that also takes video is given each channel so often.

  std::size_t patch_floats() const { return 3 * frames * patch_pixels * patch_pixels; }
  std::size_t tokens_for(std::size_t patches) const { return patches / (merged * merged); }
};

}  // namespace sedum
