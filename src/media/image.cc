#include "media/image.h"

#include <sedum_foreign.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "base/ascii.h"
#include "base/bytes.h"
#include "foreign/buffer.h"
#include "foreign/text.h"
#include "media/resize.h"

namespace sedum {
namespace {

struct LiveImages {
  std::mutex mutex;
  std::map<std::string, std::weak_ptr<const Image>, std::less<>> by_url;
};

// Never destroyed, since an app may release an image as it exits.
LiveImages& live_images() {
  static LiveImages& images = *new LiveImages;
  return images;
}

Result<std::shared_ptr<const Image>> find_live_image(std::string_view url) {
  LiveImages& live = live_images();
  const std::lock_guard lock(live.mutex);
  if (const auto found = live.by_url.find(url); found != live.by_url.end()) {
    if (std::shared_ptr<const Image> image = found->second.lock()) return image;
  }
  return fail(ErrorKind::kInvalidArgument,
              "this sedum-image: URL names no image; keep the image's handle while it is in use");
}

Result<std::shared_ptr<const Image>> read_data_url(std::string_view url) {
  constexpr std::size_t kLongestType = 256;
  const std::size_t comma = url.substr(0, kLongestType).find(',');
  if (comma == url.npos || !lower_case(url.substr(0, comma)).ends_with(";base64")) {
    return fail(ErrorKind::kInvalidArgument,
                "an image's data: URL must be of the form data:image/png;base64,...");
  }
  const std::string_view encoded = url.substr(comma + 1);
  // Line breaks may make it longer than its four characters for three bytes.
  if (encoded.size() / 2 > kMaxImageBytes) return too_many_image_bytes(encoded.size() / 4 * 3);
  SEDUM_ASSIGN(Reservation reserved, Reservation::of(most_base64_bytes(encoded)));
  Result<std::string> bytes = decode_base64(encoded);
  if (!bytes.ok()) return about("an image's data: URL is not valid base64", bytes.error());
  return Image::of_file(*std::move(bytes), std::move(reserved));
}

ImageSize fit_within(ImageSize size, std::size_t side) {
  const std::size_t longest = std::max(size.width, size.height);
  if (longest <= side) return size;
  const auto scale = [&](std::size_t length) {
    return std::max<std::size_t>((length * side + longest / 2) / longest, 1);
  };
  return {scale(size.width), scale(size.height)};
}

}  // namespace

Image::Image(std::string bytes, Reservation reserved, const ImageHeader& header)
    : Attachment(std::move(bytes), std::move(reserved)), header_(header), url_(kScheme) {
  for (const std::uint8_t byte : digest()) url_ += formatted("{:02x}", byte);
}

Image::~Image() {
  LiveImages& live = live_images();
  const std::lock_guard lock(live.mutex);
  const auto found = live.by_url.find(url_);
  if (found != live.by_url.end() && found->second.expired()) live.by_url.erase(found);
}

Result<std::shared_ptr<const Image>> Image::of_file(std::string bytes, Reservation reserved) {
  SEDUM_TRY(reserved.grow_to(bytes.size()));
  SEDUM_ASSIGN(const ImageHeader header, read_image_header(bytes));
  // Outlives the lock, which its destructor takes.
  std::shared_ptr<const Image> image(new Image(std::move(bytes), std::move(reserved), header));

  LiveImages& live = live_images();
  const std::lock_guard lock(live.mutex);
  std::weak_ptr<const Image>& known = live.by_url[image->url()];
  if (std::shared_ptr<const Image> same = known.lock()) return same;
  known = image;
  return image;
}

Result<std::shared_ptr<const Image>> Image::of_pixels(const RawPixels& pixels) {
  const ImageSize size{pixels.width, pixels.height};
  SEDUM_TRY(check_image_size(size));
  const PixelFormat format = pixels.format;
  const std::size_t channels = format == PixelFormat::kGrey  ? 1
                               : format == PixelFormat::kRgb ? 3
                                                             : 4;
  const std::size_t row_bytes = size.width * channels;
  const std::size_t stride = pixels.stride == 0 ? row_bytes : pixels.stride;
  if (stride < row_bytes) {
    return fail(ErrorKind::kInvalidArgument, "a stride of {} bytes is less than a row's {}", stride,
                row_bytes);
  }
  const std::size_t given = pixels.data.size();
  if (given < row_bytes || (given - row_bytes) / stride < size.height - 1) {
    return fail(ErrorKind::kInvalidArgument, "{} bytes are too few for {} rows that are {} apart",
                given, size.height, stride);
  }
  SEDUM_ASSIGN(Reservation reserved, Reservation::of(ppm_bytes(size)));
  const PixelLayout layout{
      .size = size, .channels = channels, .is_blue_first = format == PixelFormat::kBgra};
  return of_file(write_ppm(pixels.data.data(), layout, stride), std::move(reserved));
}

Result<std::shared_ptr<const Image>> Image::of_url(std::string_view url) {
  constexpr std::string_view kDataScheme = "data:";
  if (url.starts_with(kScheme)) return find_live_image(url);
  if (lower_case(url.substr(0, kDataScheme.size())) != kDataScheme) {
    return fail(ErrorKind::kInvalidArgument,
                "Sedum fetches no address and reads no path for a request; send the image's bytes "
                "in a URL of the form data:image/png;base64,...");
  }
  return read_data_url(url);
}

Result<std::string> Image::url_without_metadata() const {
  // Anthropic's limits are the tightest: 5 MB of base64, and 2,000 pixels a side in a request with
  // many images. OpenAI scales an image to 2,048 before its model sees it.
  constexpr std::size_t kLongestSide = 2000;
  constexpr std::size_t kMostFileBytes = 3'700'000;
  constexpr std::size_t kEncoderBytes = 1 << 20;

  const Resizer::Job job{.source = layout(),
                         .region = {.size = size()},
                         .size = fit_within(size(), kLongestSide),
                         .filter = ResizeFilter::kLanczos};
  const std::size_t pixel_bytes = job.size.pixels() * Rgb::kChannels;
  const std::size_t file_bytes = std::min(kMostFileBytes, 2 * pixel_bytes + 4096);
  // Encoding holds the file and its URL, and then that URL and its copy.
  const std::size_t encoding_bytes = kEncoderBytes + 3 * file_bytes;
  SEDUM_ASSIGN(const Reservation reserved,
               Reservation::of(pixel_bytes +
                               std::max(decoding_bytes() + job.scratch_bytes(), encoding_bytes)));

  Resizer resizer(job);
  SEDUM_TRY(decode([&](const std::uint8_t* row) { resizer.push(row); }));
  const Rgb pixels = std::move(resizer).finish();
  const sedum_foreign_image_encoding encoding{.width = static_cast<std::uint32_t>(job.size.width),
                                              .height = static_cast<std::uint32_t>(job.size.height),
                                              .most_file_bytes = file_bytes,
                                              .prefers_lossless = !header_.is_photo()};
  ForeignBuffer url;
  if (sedum_foreign_image_url(pixels.bytes.data(), pixel_bytes, &encoding, url.out()))
    return url.text();
  return about("the image cannot be encoded", url.error(ErrorKind::kInternal));
}

}  // namespace sedum
