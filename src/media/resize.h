// Antialiased resizing, with the bytes that torchvision gives on a CPU, since that is what
// Transformers' processors use: across and then down, with 16-bit weights and bytes in between.
// Pillow's weights are wider, so its results differ by a level here and there.
//
// The source is taken a row at a time, as a decoder gives it, and is never held whole. Decoding a
// large photo at a smaller scale would save as much memory, but would give other pixels.
#pragma once

#include <cstddef>
#include <memory>

#include "media/pixels.h"

namespace sedum {

// The numbers are Pillow's, as a processor's `resample` has them.
enum class ResizeFilter { kLanczos = 1, kBilinear = 2, kBicubic = 3 };

struct ImageRegion {
  std::size_t left = 0;
  std::size_t top = 0;
  ImageSize size;
};

// Turns a region of a picture upright and resizes it. Pixels outside it have no effect.
class Resizer {
 public:
  struct Job {
    PixelLayout source;  // Only its size and orientation matter.
    ImageRegion region;  // Of the upright source. Neither this nor `size` may be empty.
    ImageSize size;
    ResizeFilter filter = ResizeFilter::kBilinear;

    // The most that a Resizer allocates, besides its result.
    std::size_t scratch_bytes() const;
  };

  explicit Resizer(const Job& job);
  Resizer(Resizer&& other) noexcept;
  ~Resizer();

  // Takes the source's next stored row, as a RowSink does. It allocates nothing.
  void push(const std::uint8_t* row);
  // After the last row.
  Rgb finish() &&;

 private:
  class Passes;
  std::unique_ptr<Passes> passes_;
};

Rgb resize(const Rgb& image, const ImageRegion& region, ImageSize size, ResizeFilter filter);

}  // namespace sedum
