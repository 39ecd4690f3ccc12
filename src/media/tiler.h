// The part of tiling that differs by family: the sizes of the tiles, and the prompt's markup. One
// plan serves both the prompt and the pixels, so the two cannot disagree.
#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "media/processor_settings.h"
#include "media/resize.h"
#include "nn/vision_config.h"

namespace sedum {

struct TilePlan {
  // Resizes part of the image, or of the canvas, to make either a tile or the next canvas. The
  // canvas is an intermediate image that later steps cut tiles from.
  struct Step {
    ImageRegion region;
    ImageSize size;
    bool is_from_canvas = false;
    bool is_tile = true;
  };

  void add_square_of_canvas(std::size_t row, std::size_t column, std::size_t side) {
    const ImageSize square{side, side};
    steps.push_back({{column * side, row * side, square}, square, /*is_from_canvas=*/true});
  }

  std::vector<Step> steps;
  std::string markup;
};

// How bytes become the tower's values, unless the processor's settings say otherwise.
struct PixelDefaults {
  bool normalizes = true;
  std::array<double, 3> means{0.5, 0.5, 0.5};
  std::array<double, 3> deviations{0.5, 0.5, 0.5};
  bool is_centred = false;  // The model itself then takes values from 0..1 to -1..1.
};

struct Tiler {
  std::string_view placeholder;
  std::string_view image_token;
  ResizeFilter filter = ResizeFilter::kBilinear;
  std::function<TilePlan(ImageSize)> plan;
  PixelDefaults pixels;
};

// Each is usable only if the settings' status() is still good.
Tiler idefics3_tiler(ProcessorSettings& settings, const VisionConfig& vision);
Tiler lfm2_tiler(ProcessorSettings& settings, const VisionConfig& vision);
Tiler gemma3_tiler(ProcessorSettings& settings, const VisionConfig& vision);
Tiler gemma4_tiler(ProcessorSettings& settings, const VisionConfig& vision);
Tiler qwen_tiler(ProcessorSettings& settings, const VisionConfig& vision);

}  // namespace sedum
