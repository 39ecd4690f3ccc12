#include "convert/calibration_image.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

namespace sedum {
namespace {

using Colour = std::array<float, 3>;

class Canvas {
 public:
  Canvas(int width, int height)
      : width_(width), height_(height), pixels_(static_cast<std::size_t>(width) * height) {}

  Colour& at(int x, int y) { return pixels_[static_cast<std::size_t>(y) * width_ + x]; }

  // Shaded discs that hide one another, with as much area at each size.
  void draw_leaves() {
    constexpr int kLeastRadius = 2;
    for (int halvings = 0; width_ >> halvings >= kLeastRadius; ++halvings) {
      const float radius = std::ldexp(static_cast<float>(width_), -halvings);
      const float count =
          std::max(static_cast<float>(width_ * height_) / radius / radius / 24, 2.F);
      for (int disc = 0; disc < static_cast<int>(count); ++disc)
        draw_disc(radius * between(0.7F, 1));
    }
  }

  // Lines of strokes, dark on light, from row `top` down.
  void draw_print(int top) {
    constexpr int kLine = 16;
    constexpr int kLetter = 8;
    for (int y = top; y < height_; ++y) std::fill_n(&at(0, y), width_, Colour{1, 1, 1});
    for (int y = top + 4; y + kLine <= height_; y += kLine) {
      const auto end = static_cast<int>(between(0.3F, 1) * static_cast<float>(width_));
      for (int x = 2; x + kLetter <= end; x += kLetter) {
        for (int stroke = 0; stroke < 4 && between(0, 1) > 0.15F; ++stroke) draw_stroke(x, y);
      }
    }
  }

 private:
  // The standard's distributions differ between libraries, and files must be reproducible.
  float between(float least, float most) {
    return least + (most - least) * static_cast<float>(random_() >> 8) * 0x1p-24F;
  }

  void draw_disc(float radius) {
    const float centre_x = between(0, static_cast<float>(width_));
    const float centre_y = between(0, static_cast<float>(height_));
    const float grey = between(-0.8F, 0.7F);
    const Colour colour{grey + between(-0.2F, 0.35F), grey + between(-0.2F, 0.2F),
                        grey + between(-0.35F, 0.2F)};
    const float slope = between(-0.3F, 0.3F) / radius;
    for (int y = std::max(static_cast<int>(centre_y - radius), 0);
         y < std::min(static_cast<int>(centre_y + radius) + 1, height_); ++y) {
      for (int x = std::max(static_cast<int>(centre_x - radius), 0);
           x < std::min(static_cast<int>(centre_x + radius) + 1, width_); ++x) {
        const float across = static_cast<float>(x) - centre_x;
        const float down = static_cast<float>(y) - centre_y;
        const float cover =
            std::clamp((radius - std::sqrt(across * across + down * down)) / 2, 0.0F, 1.0F);
        for (std::size_t channel = 0; channel < colour.size(); ++channel) {
          float& value = at(x, y)[channel];
          value +=
              cover * (std::clamp(colour[channel] + slope * (across + down), -1.F, 1.F) - value);
        }
      }
    }
  }

  void draw_stroke(int left, int top) {
    const float from_x = between(0, 6);
    const float from_y = between(0, 10);
    const float to_x = between(0, 6);
    const float to_y = between(0, 10);
    for (int step = 0; step <= 10; ++step) {
      const float share = static_cast<float>(step) / 10;
      at(left + static_cast<int>(from_x + share * (to_x - from_x)),
         top + static_cast<int>(from_y + share * (to_y - from_y))) = {-0.8F, -0.8F, -0.8F};
    }
  }

  int width_;
  int height_;
  std::vector<Colour> pixels_;
  std::mt19937 random_{1};  // NOLINT(bugprone-random-generator-seed): as above.
};

}  // namespace

std::vector<float> calibration_image(const VisionConfig& vision, Grid grid) {
  const std::size_t side = vision.patch_pixels;
  const auto height = static_cast<int>(grid.height * side);
  Canvas canvas(static_cast<int>(grid.width * side), height);
  canvas.draw_leaves();
  canvas.draw_print(height * 3 / 4);

  const bool is_planar = vision.order == PatchOrder::kChannelsFirst;
  std::vector<float> patches;
  for (std::size_t patch = 0; patch < grid.size(); ++patch) {
    for (std::size_t index = 0; index < vision.patch_floats(); ++index) {
      const std::size_t pixel = is_planar ? index % (side * side) : index / 3;
      const Colour& colour = canvas.at(static_cast<int>(patch % grid.width * side + pixel % side),
                                       static_cast<int>(patch / grid.width * side + pixel / side));
      patches.push_back(colour[is_planar ? index / (vision.frames * side * side) : index % 3]);
    }
  }
  return patches;
}

}  // namespace sedum
