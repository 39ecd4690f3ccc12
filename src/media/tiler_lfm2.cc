// LFM2-VL: a small image is one tile of about its own size and shape. A large one is cut into the
// grid of squares that is nearest its shape, and followed by a thumbnail.
#include <algorithm>
#include <cmath>
#include <limits>

#include "media/tiler.h"

namespace sedum {
namespace {

struct Lfm2Planner {
  std::size_t patch;  // These three are sides, in pixels.
  std::size_t token;
  std::size_t tile;
  std::size_t fewest_tokens;
  std::size_t most_tokens;
  std::size_t tower_tokens;
  std::size_t fewest_tiles;
  std::size_t most_tiles;
  double tolerance;
  bool has_thumbnail;
  bool has_marks;

  // Halves go to the even number, as in Python.
  std::size_t nearest_tokens(std::size_t pixels) const {
    return static_cast<std::size_t>(std::nearbyint(static_cast<double>(pixels) / token));
  }

  bool is_large(ImageSize image) const {
    const ImageSize rounded{std::max(patch, nearest_tokens(image.width) * token),
                            std::max(patch, nearest_tokens(image.height) * token)};
    return rounded.pixels() > most_tokens * token * token * tolerance;
  }

  ImageSize as_one_tile(ImageSize image) const {
    std::size_t across = std::max<std::size_t>(nearest_tokens(image.width), 1);
    std::size_t down = std::max<std::size_t>(nearest_tokens(image.height), 1);
    const auto pixels = static_cast<double>(image.pixels());
    if (across * down > most_tokens) {
      const double shrink = std::sqrt(pixels / (most_tokens * token * token));
      across = std::max(std::floor(image.width / shrink / token), 1.0);
      down = std::max(std::floor(image.height / shrink / token), 1.0);
    } else if (across * down < fewest_tokens) {
      const double grow = std::sqrt(fewest_tokens * token * token / pixels);
      across = std::ceil(image.width * grow / token);
      down = std::ceil(image.height * grow / token);
    }
    // A very thin image's short side is rounded up, and Transformers then passes its own limit.
    std::size_t& longer = across >= down ? across : down;
    std::size_t& shorter = across >= down ? down : across;
    longer = std::min(longer, tower_tokens / shorter);
    return {across * token, down * token};
  }

  // Of equally near shapes, the one with more tiles wins if the image would half fill it.
  Grid nearest_grid(ImageSize image) const {
    const double shape = static_cast<double>(image.width) / image.height;
    Grid best;
    double least = std::numeric_limits<double>::infinity();
    for (std::size_t count = fewest_tiles; count <= most_tiles; ++count) {
      for (std::size_t columns = 1; columns <= count; ++columns) {
        if (count % columns != 0) continue;
        const Grid grid{.height = count / columns, .width = columns};
        const double gap = std::abs(shape - static_cast<double>(grid.width) / grid.height);
        if (gap < least || (gap == least && 2 * image.pixels() > count * tile * tile)) {
          least = gap;
          best = grid;
        }
      }
    }
    return best;
  }

  TilePlan operator()(ImageSize image) const {
    TilePlan plan;
    const auto mark = [&](std::string_view text) { plan.markup += has_marks ? text : ""; };
    const auto add_whole = [&] {
      plan.steps.push_back({.region = {.size = image}, .size = as_one_tile(image)});
      plan.markup += "<image>";
    };

    mark("<|image_start|>");
    // Transformers would make a grid of one a square, and then count its tokens as if it had not.
    const Grid grid = is_large(image) ? nearest_grid(image) : Grid{1, 1};
    if (grid.size() == 1) {
      add_whole();
    } else {
      const ImageSize canvas{grid.width * tile, grid.height * tile};
      plan.steps.push_back({.region = {.size = image}, .size = canvas, .is_tile = false});
      for (std::size_t row = 0; row < grid.height; ++row) {
        for (std::size_t column = 0; column < grid.width; ++column) {
          plan.add_square_of_canvas(row, column, tile);
          mark(formatted("<|img_row_{}_col_{}|>", row + 1, column + 1));
          plan.markup += "<image>";
        }
      }
      if (has_thumbnail) {
        mark("<|img_thumbnail|>");
        add_whole();
      }
    }
    mark("<|image_end|>");
    return plan;
  }
};

}  // namespace

Tiler lfm2_tiler(ProcessorSettings& settings, const VisionConfig& vision) {
  constexpr std::size_t kMostTiles = 100;
  const bool splits = settings.flag("do_image_splitting", true);
  const Lfm2Planner planner{.patch = vision.patch_pixels,
                            .token = vision.patch_pixels * vision.merged,
                            .tile = settings.count("tile_size", 512),
                            .fewest_tokens = settings.count("min_image_tokens", 64),
                            .most_tokens = settings.count("max_image_tokens", 256),
                            .tower_tokens = vision.tokens_for(vision.most_patches),
                            .fewest_tiles = splits ? settings.count("min_tiles", 2) : 1,
                            .most_tiles = splits ? settings.count("max_tiles", 10, kMostTiles) : 1,
                            .tolerance = settings.number("max_pixels_tolerance", 2),
                            .has_thumbnail = settings.flag("use_thumbnail", true),
                            .has_marks = settings.flag("use_image_special_tokens", true)};
  settings.expect("encoder_patch_size", 16, vision.patch_pixels);
  settings.expect("downsample_factor", 2, vision.merged);
  if (splits) settings.expect_tile("tile_size", {planner.tile, planner.tile}, vision);
  if (planner.fewest_tiles > planner.most_tiles) settings.refuse("min_tiles", "exceeds max_tiles");
  if (planner.fewest_tokens > planner.most_tokens) {
    settings.refuse("min_image_tokens", "exceeds max_image_tokens");
  }
  if (planner.most_tokens > planner.tower_tokens || vision.grid.size() != 0) {
    settings.refuse("max_image_tokens", "allows tiles that the vision tower does not take");
  }
  return {.placeholder = "<image>",
          .image_token = "<image>",
          .filter = settings.filter(ResizeFilter::kBilinear),
          .plan = planner};
}

}  // namespace sedum
