// Qwen: the image is one tile. It keeps about its own size, unless it has too few pixels or too
// many.
#include <algorithm>
#include <cmath>

#include "media/tiler.h"

namespace sedum {
namespace {

struct QwenPlanner {
  double unit;  // The side of a square that becomes one token, in pixels.
  double least_pixels;
  double most_pixels;
  double most_squares;  // That the tower takes.

  TilePlan operator()(ImageSize image) const {
    const auto width = static_cast<double>(image.width);
    const auto height = static_cast<double>(image.height);
    double across = std::nearbyint(width / unit);
    double down = std::nearbyint(height / unit);
    if (across * down * unit * unit > most_pixels) {
      const double shrink = std::sqrt(width * height / most_pixels);
      across = std::max(std::floor(width / shrink / unit), 1.0);
      down = std::max(std::floor(height / shrink / unit), 1.0);
    } else if (across * down * unit * unit < least_pixels) {
      const double growth = std::sqrt(least_pixels / (width * height));
      across = std::ceil(width * growth / unit);
      down = std::ceil(height * growth / unit);
    }
    // Rounding the short side of a thin strip up can still pass that.
    double& longer = across > down ? across : down;
    longer = std::min(longer, std::floor(most_squares / std::min(across, down)));
    const ImageSize size{static_cast<std::size_t>(across * unit),
                         static_cast<std::size_t>(down * unit)};
    return {.steps = {{.region = {.size = image}, .size = size}}, .markup = "<|image_pad|>"};
  }
};

}  // namespace

Tiler qwen_tiler(ProcessorSettings& settings, const VisionConfig& vision) {
  if (!settings.flag("do_resize", true)) settings.refuse("do_resize", "must be true");
  settings.expect("patch_size", 14, vision.patch_pixels);
  settings.expect("merge_size", 2, vision.merged);
  const auto unit = static_cast<double>(vision.patch_pixels * vision.merged);
  const auto squares = static_cast<double>(vision.tokens_for(vision.most_patches));
  const double least = settings.number("min_pixels", settings.number("size.shortest_edge", 3136));
  const double most = settings.number("max_pixels", settings.number("size.longest_edge", 1003520));
  const double allowed = squares * unit * unit;
  return {.placeholder = "<|image_pad|>",
          .image_token = "<|image_pad|>",
          .filter = settings.filter(ResizeFilter::kBicubic),
          .plan = QwenPlanner{unit, std::min(least, allowed), std::min(most, allowed), squares},
          .pixels = {.means = {0.48145466, 0.4578275, 0.40821073},
                     .deviations = {0.26862954, 0.26130258, 0.27577711}}};
}

}  // namespace sedum
