// Pixels in memory: the many forms that they come in, and the one that the engine works on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

namespace sedum {

struct ImageSize {
  std::size_t width = 0;
  std::size_t height = 0;

  std::size_t pixels() const { return width * height; }
  bool operator==(const ImageSize&) const = default;
};

// Three bytes a pixel, the top row first.
struct Rgb {
  static constexpr std::size_t kChannels = 3;

  ImageSize size;
  std::vector<std::uint8_t> bytes;
};

// Takes a picture's rows in the order in which they are stored, each with the channels of Rgb.
using RowSink = std::function<void(const std::uint8_t* row)>;

struct PixelLayout {
  ImageSize size;                // As it is stored.
  std::size_t channels = 3;      // Grey or RGB, and then alpha if this is even.
  std::size_t sample_bytes = 1;  // Or two, in the machine's order.
  bool is_blue_first = false;
  int orientation = 1;  // As in EXIF, from 1 to 8.

  bool is_rgb() const { return channels == Rgb::kChannels && sample_bytes == 1 && !is_blue_first; }
  // Whether the stored rows are the upright picture's columns.
  bool is_transposed() const { return orientation > 4; }
  ImageSize upright_size() const {
    return is_transposed() ? ImageSize{size.height, size.width} : size;
  }
};

}  // namespace sedum
