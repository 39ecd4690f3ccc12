// Idefics3 and SmolVLM: the image is scaled to a fixed longest edge, stretched to whole square
// tiles, and followed by one tile that shows all of it.
#include <algorithm>

#include "base/bytes.h"
#include "media/tiler.h"

namespace sedum {
namespace {

struct Idefics3Planner {
  static constexpr std::size_t kLongestEdge = 4096;

  std::size_t edge;
  std::size_t tile;
  bool splits;

  // Keeps the shape, with the truncation and the order of operations that Transformers has.
  static ImageSize with_edge(ImageSize size, std::size_t longest) {
    const double ratio = static_cast<double>(size.width) / static_cast<double>(size.height);
    if (size.width >= size.height) return {longest, static_cast<std::size_t>(longest / ratio)};
    return {static_cast<std::size_t>(longest * ratio), longest};
  }

  ImageSize scaled(ImageSize image) const {
    ImageSize size = with_edge(image, edge);
    std::size_t& shorter = image.width >= image.height ? size.height : size.width;
    shorter = std::max<std::size_t>(round_up(shorter, 2), 1);
    if (std::max(size.width, size.height) > kLongestEdge) size = with_edge(size, kLongestEdge);
    return {std::max<std::size_t>(size.width, 1), std::max<std::size_t>(size.height, 1)};
  }

  ImageSize in_whole_tiles(ImageSize size) const {
    size = with_edge(size, round_up(std::max(size.width, size.height), tile));
    return {std::max(round_up(size.width, tile), tile),
            std::max(round_up(size.height, tile), tile)};
  }

  TilePlan operator()(ImageSize image) const {
    const ImageSize square{tile, tile};
    ImageSize canvas = scaled(image);
    TilePlan plan;
    plan.steps.push_back({.region = {.size = image}, .size = canvas, .is_tile = false});

    if (const ImageSize whole = in_whole_tiles(canvas); splits && whole != square) {
      if (whole != canvas) {
        plan.steps.push_back(
            {.region = {.size = canvas}, .size = whole, .is_from_canvas = true, .is_tile = false});
      }
      canvas = whole;
      for (std::size_t row = 0; row < canvas.height / tile; ++row) {
        for (std::size_t column = 0; column < canvas.width / tile; ++column) {
          plan.add_square_of_canvas(row, column, tile);
          plan.markup +=
              formatted("<fake_token_around_image><row_{}_col_{}><image>", row + 1, column + 1);
        }
        plan.markup += '\n';
      }
      plan.markup += '\n';
    }
    plan.steps.push_back({.region = {.size = canvas}, .size = square, .is_from_canvas = true});
    plan.markup += "<fake_token_around_image><global-img><image><fake_token_around_image>";
    return plan;
  }
};

}  // namespace

Tiler idefics3_tiler(ProcessorSettings& settings, const VisionConfig& vision) {
  constexpr std::size_t kMostTilesAlong = 32;
  const std::size_t tile =
      settings.count("max_image_size.longest_edge", 364, Idefics3Planner::kLongestEdge);
  const Idefics3Planner planner{
      .edge = settings.count("size.longest_edge", 4 * 364, kMostTilesAlong * tile),
      .tile = tile,
      .splits = settings.flag("do_image_splitting", true)};
  if (!settings.flag("do_resize", true)) settings.refuse("do_resize", "must be true");
  settings.expect_tile("max_image_size", {tile, tile}, vision);
  const std::size_t side = tile / vision.patch_pixels;
  settings.expect("image_seq_len", 169, vision.tokens_for(side * side));
  return {.placeholder = "<image>",
          .image_token = "<image>",
          .filter = settings.filter(ResizeFilter::kLanczos),
          .plan = planner};
}

}  // namespace sedum
