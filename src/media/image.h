// An input image: a file's bytes, or raw pixels. It is decoded only when the vision tower runs on
// it, since a conversation sends all of its images with every turn.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"
#include "media/attachment.h"
#include "media/image_file.h"
#include "media/pixels.h"
#include "platform/reservation.h"

namespace sedum {

// Alpha is not premultiplied.
enum class PixelFormat { kRgb, kRgba, kBgra, kGrey };

struct RawPixels {
  std::span<const std::uint8_t> data;  // All of its rows. The last needs no gap after it.
  std::size_t width = 0;
  std::size_t height = 0;
  std::size_t stride = 0;  // In bytes, from one row to the next. Zero means no gap.
  PixelFormat format = PixelFormat::kRgb;
};

// Safe from any thread. Images with the same bytes are one object. Raw pixels are stored as binary
// PPM.
class Image : public Attachment {
 public:
  static constexpr std::string_view kScheme = "sedum-image:";

  // Sniffs the format, reads the header and checks the limits. No pixel is decoded. `reserved` is
  // what the caller reserved before it allocated `bytes`.
  static Result<std::shared_ptr<const Image>> of_file(std::string bytes, Reservation reserved = {});
  static Result<std::shared_ptr<const Image>> of_pixels(const RawPixels& pixels);
  // "data:<any type>;base64,...", or the url() of an image that is still alive. Others are refused:
  // the library never fetches an address or reads a path that a request names.
  static Result<std::shared_ptr<const Image>> of_url(std::string_view url);

  ~Image() override;

  const Image* as_image() const override { return this; }
  // "sedum-image:<hex digest>"
  const std::string& url() const { return url_; }
  // The size after its EXIF orientation is applied.
  ImageSize size() const { return header_.layout.upright_size(); }
  // How its rows are stored.
  const PixelLayout& layout() const { return header_.layout; }
  // The most that decode() allocates, which its caller reserves.
  std::size_t decoding_bytes() const { return header_.decoding_bytes; }
  // Gives `sink`, which must not throw, each stored row, composited on white.
  Status decode(const RowSink& sink) const { return decode_rows(stored(), header_, sink); }

  // A data: URL of under 5 MB that holds nothing but the upright picture, at up to 2,000 pixels a
  // side. The pixels are encoded afresh, so nothing else that a file can hold comes with them. The
  // work's memory is reserved here, and the result's is the caller's to reserve.
  Result<std::string> url_without_metadata() const;

 private:
  Image(std::string bytes, Reservation reserved, const ImageHeader& header);

  ImageHeader header_;
  std::string url_;
};

}  // namespace sedum
