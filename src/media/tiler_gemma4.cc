// Gemma 4: the image is one tile of about its own shape, as large as a budget of patches allows.
#include <algorithm>
#include <cmath>

#include "media/tiler.h"

namespace sedum {
namespace {

// In squares, which each become a token.
ImageSize squares_for(ImageSize image, const VisionConfig& vision) {
  const auto patch = static_cast<double>(vision.patch_pixels);
  const double factor = std::sqrt(static_cast<double>(vision.most_patches) * patch * patch /
                                  static_cast<double>(image.pixels()));
  const auto along = [&](std::size_t length) {
    return static_cast<std::size_t>(factor * static_cast<double>(length) /
                                    (patch * static_cast<double>(vision.merged)));
  };
  const std::size_t most = vision.tokens_for(vision.most_patches);
  if (along(image.height) == 0) return {std::min(image.width / image.height, most), 1};
  if (along(image.width) == 0) return {1, std::min(image.height / image.width, most)};
  return {along(image.width), along(image.height)};
}

}  // namespace

Tiler gemma4_tiler(ProcessorSettings& settings, const VisionConfig& vision) {
  if (!settings.flag("do_resize", true)) settings.refuse("do_resize", "must be true");
  settings.expect("patch_size", 16, vision.patch_pixels);
  settings.expect("pooling_kernel_size", 3, vision.merged);
  const auto plan = [vision](ImageSize image) {
    const std::size_t side = vision.patch_pixels * vision.merged;
    const ImageSize squares = squares_for(image, vision);
    return TilePlan{.steps = {{.region = {.size = image},
                               .size = {squares.width * side, squares.height * side}}},
                    .markup = "<|image><|image|><image|>"};
  };
  return {
      .placeholder = "<|image|>",
      .image_token = "<|image|>",
      .filter = settings.filter(ResizeFilter::kBicubic),
      .plan = plan,
      .pixels = {.normalizes = false, .means = {}, .deviations = {1, 1, 1}, .is_centred = true}};
}

}  // namespace sedum
