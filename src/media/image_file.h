// The formats of image files. Each is detected from its bytes, never from a name or a MIME type.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

#include "base/result.h"
#include "media/pixels.h"

namespace sedum {

// The largest photos of phones have 200 million pixels.
inline constexpr std::size_t kMaxImagePixels = 300'000'000;
inline constexpr std::size_t kMaxImageSide = 65'535;
// Of a compressed file. Raw pixels are bounded by their number.
inline constexpr std::size_t kMaxImageBytes = 256 << 20;

Status check_image_size(ImageSize size);
Error too_many_image_bytes(std::size_t size);

struct ImageHeader {
  std::string_view format;         // Its name.
  PixelLayout layout;              // Of what its decoder gives.
  std::size_t decoding_bytes = 0;  // The most that decode_rows allocates.

  bool is_photo() const { return format == "JPEG" || format == "HEIC" || format == "AVIF"; }
};

// Refuses what is past the limits.
Result<ImageHeader> read_image_header(std::string_view file);
// `sink` must not throw. After a failure, it may have had any number of the rows.
Status decode_rows(std::string_view file, const ImageHeader& header, const RowSink& sink);

std::size_t ppm_bytes(ImageSize size);
// Holds the rows as decode_rows would give them. They start `stride` bytes apart.
std::string write_ppm(const std::uint8_t* pixels, const PixelLayout& layout, std::size_t stride);

}  // namespace sedum
