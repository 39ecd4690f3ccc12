// Gemma 3: the image is stretched to one tile. With pan and scan, a long image is followed by crops
// along its length.
#include <algorithm>
#include <cmath>

#include "base/bytes.h"
#include "media/tiler.h"

namespace sedum {
namespace {

struct Gemma3Planner {
  ImageSize tile;
  bool pans;
  std::size_t smallest_crop;  // Along a side, in pixels.
  std::size_t most_crops;
  double least_ratio;

  std::vector<ImageRegion> crops(ImageSize image) const {
    const auto [breadth, length] = std::minmax(image.width, image.height);
    const double ratio = static_cast<double>(length) / static_cast<double>(breadth);
    if (!pans || ratio < least_ratio) return {};
    const std::size_t squares =
        std::min<std::size_t>(std::floor(ratio + 0.5), length / smallest_crop);
    const std::size_t step =
        divide_up(length, std::min(std::max<std::size_t>(squares, 2), most_crops));
    if (std::min(step, breadth) < smallest_crop) return {};

    std::vector<ImageRegion> regions;
    for (std::size_t start = 0; start < length; start += step) {
      const std::size_t size = std::min(step, length - start);
      regions.push_back(image.width >= image.height ? ImageRegion{start, 0, {size, breadth}}
                                                    : ImageRegion{0, start, {breadth, size}});
    }
    return regions;
  }

  TilePlan operator()(ImageSize image) const {
    constexpr std::string_view kOne = "\n\n<start_of_image><image_soft_token><end_of_image>\n\n";
    TilePlan plan{.steps = {{.region = {.size = image}, .size = tile}},
                  .markup = std::string(kOne)};
    const std::vector<ImageRegion> regions = crops(image);
    if (regions.empty()) return plan;

    // The model was trained on these words.
    plan.markup = formatted(
        "Here is the original image {} and here are some crops to help you see better", kOne);
    for (const ImageRegion& region : regions) {
      plan.steps.push_back({.region = region, .size = tile});
      plan.markup += formatted(" {}", kOne);
    }
    return plan;
  }
};

}  // namespace

Tiler gemma3_tiler(ProcessorSettings& settings, const VisionConfig& vision) {
  constexpr std::size_t kMostCrops = 100;
  const Gemma3Planner planner{
      .tile = {settings.count("size.width", 224), settings.count("size.height", 224)},
      .pans = settings.flag("do_pan_and_scan", false),
      .smallest_crop = settings.count("pan_and_scan_min_crop_size", 256),
      .most_crops = settings.count("pan_and_scan_max_num_crops", 4, kMostCrops),
      .least_ratio = settings.number("pan_and_scan_min_ratio_to_activate", 1.2)};
  if (!settings.flag("do_resize", true)) settings.refuse("do_resize", "must be true");
  settings.expect_tile("size", planner.tile, vision);
  settings.expect("image_seq_length", 256, vision.tokens_for(vision.grid.size()));
  return {.placeholder = "<start_of_image>",
          .image_token = "<image_soft_token>",
          .filter = settings.filter(ResizeFilter::kBilinear),
          .plan = planner};
}

}  // namespace sedum
