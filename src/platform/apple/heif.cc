// ImageIO, with the parts of Core Foundation and Core Graphics that come with it. It is loaded when
// it is needed, so that a program which shows no pictures does not link to it.
#include "platform/heif.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "platform/shared_library.h"

namespace sedum {
namespace {

// As in those frameworks' headers.
using CfHandle = std::unique_ptr<const void, void (*)(const void*)>;
struct CgRect {
  double x;
  double y;
  double width;
  double height;
};
constexpr long kCfInt32 = 3;
constexpr std::uint32_t kPremultipliedAlphaLast = 1;

class ImageSource {
 public:
  static Result<ImageSource> open(Bytes file) {
    static const auto& loaded = *new Result(SharedLibrary::open(
        "SEDUM_HEIF_LIBRARY", {"/System/Library/Frameworks/ImageIO.framework/ImageIO"}));
    if (!loaded.ok()) return Error{ErrorKind::kUnsupported, loaded.error().message};
    ImageSource opened(*loaded);
    SEDUM_ASSIGN(const CfHandle data, opened.create("CFDataCreate", nullptr, file.data(),
                                                    static_cast<long>(file.size())));
    SEDUM_ASSIGN(opened.source_, opened.create("CGImageSourceCreateWithData", data.get(), nullptr));
    return opened;
  }

  Result<HeifHeader> header() const {
    SEDUM_ASSIGN(const CfHandle properties, create("CGImageSourceCopyPropertiesAtIndex",
                                                   source_.get(), std::size_t{0}, nullptr));
    const auto number = [&](const char* name) {
      const void* key = *io_->find<const void* const*>(name);
      std::int32_t value = 0;
      if (const auto* held = io_->call<const void*>("CFDictionaryGetValue", properties.get(), key))
        io_->call<unsigned char>("CFNumberGetValue", held, kCfInt32, &value);
      return value;
    };
    return HeifHeader{static_cast<std::size_t>(number("kCGImagePropertyPixelWidth")),
                      static_cast<std::size_t>(number("kCGImagePropertyPixelHeight")),
                      std::clamp(number("kCGImagePropertyOrientation"), 1, 8)};
  }

  Status draw(const HeifHeader& header, std::uint8_t* pixels) const {
    SEDUM_ASSIGN(const CfHandle image,
                 create("CGImageSourceCreateImageAtIndex", source_.get(), std::size_t{0}, nullptr));
    SEDUM_ASSIGN(const CfHandle colours, create("CGColorSpaceCreateDeviceRGB"));
    SEDUM_ASSIGN(const CfHandle canvas,
                 create("CGBitmapContextCreate", pixels, header.width, header.height,
                        std::size_t{8}, 4 * header.width, colours.get(), kPremultipliedAlphaLast));
    const CgRect whole{0, 0, static_cast<double>(header.width), static_cast<double>(header.height)};
    io_->call<void>("CGContextDrawImage", canvas.get(), whole, image.get());
    return {};
  }

 private:
  explicit ImageSource(const SharedLibrary& io) : io_(&io) {}

  template <typename... Arguments>
  Result<CfHandle> create(const char* function, Arguments... arguments) const {
    CfHandle made(io_->call<const void*>(function, arguments...),
                  io_->find<void (*)(const void*)>("CFRelease"));
    if (made == nullptr) return fail(ErrorKind::kCorrupt, "{} failed", function);
    return made;
  }

  const SharedLibrary* io_;
  CfHandle source_{nullptr, nullptr};
};

}  // namespace

Result<HeifHeader> read_heif_header(Bytes file) {
  SEDUM_ASSIGN(const ImageSource source, ImageSource::open(file));
  return source.header();
}

// It is drawn over opaque white, so nothing is left premultiplied.
Status decode_heif(Bytes file, const HeifHeader& header,
                   const std::function<void(const std::uint8_t* row)>& take_row) {
  SEDUM_ASSIGN(const ImageSource source, ImageSource::open(file));
  std::vector<std::uint8_t> pixels(4 * header.width * header.height, 0xFF);
  SEDUM_TRY(source.draw(header, pixels.data()));
  for (std::size_t row = 0; row < header.height; ++row) take_row(&pixels[4 * header.width * row]);
  return {};
}

}  // namespace sedum
