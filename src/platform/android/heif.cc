// AImageDecoder is in Android 11 and later, and reads AVIF from Android 12 on. It turns a picture
// upright by itself.
#include "platform/heif.h"

#include <memory>
#include <vector>

#include "platform/shared_library.h"

namespace sedum {
namespace {

// As in android/imagedecoder.h and android/bitmap.h.
constexpr int kUnsupportedFormat = -9;
constexpr std::int32_t kRgba8888 = 1;

Status check(int result) {
  if (result == 0) return {};
  return fail(result == kUnsupportedFormat ? ErrorKind::kUnsupported : ErrorKind::kCorrupt,
              "Android's decoder gave the error {}", result);
}

struct ImageDecoder {
  static Result<ImageDecoder> open(Bytes file) {
    static const auto& loaded =
        *new Result(SharedLibrary::open("SEDUM_HEIF_LIBRARY", {"libjnigraphics.so"}));
    if (!loaded.ok() || loaded->find<void (*)()>("AImageDecoder_createFromBuffer") == nullptr)
      return fail(ErrorKind::kUnsupported, "it needs Android 11 or later");
    void* handle = nullptr;
    SEDUM_TRY(check(
        loaded->call<int>("AImageDecoder_createFromBuffer", file.data(), file.size(), &handle)));
    return ImageDecoder{&*loaded, {handle, loaded->find<void (*)(void*)>("AImageDecoder_delete")}};
  }

  const SharedLibrary* graphics;
  std::unique_ptr<void, void (*)(void*)> handle;
};

}  // namespace

Result<HeifHeader> read_heif_header(Bytes file) {
  SEDUM_ASSIGN(const ImageDecoder decoder, ImageDecoder::open(file));
  const auto* info =
      decoder.graphics->call<const void*>("AImageDecoder_getHeaderInfo", decoder.handle.get());
  const auto size = [&](const char* function) {
    return static_cast<std::size_t>(decoder.graphics->call<std::int32_t>(function, info));
  };
  return HeifHeader{size("AImageDecoderHeaderInfo_getWidth"),
                    size("AImageDecoderHeaderInfo_getHeight")};
}

Status decode_heif(Bytes file, const HeifHeader& header,
                   const std::function<void(const std::uint8_t* row)>& take_row) {
  SEDUM_ASSIGN(const ImageDecoder decoder, ImageDecoder::open(file));
  const auto call = [&](const char* function, auto... arguments) {
    return check(decoder.graphics->call<int>(function, decoder.handle.get(), arguments...));
  };
  SEDUM_TRY(call("AImageDecoder_setAndroidBitmapFormat", kRgba8888));
  SEDUM_TRY(call("AImageDecoder_setUnpremultipliedRequired", true));
  const std::size_t stride = 4 * header.width;
  std::vector<std::uint8_t> pixels(stride * header.height);
  SEDUM_TRY(call("AImageDecoder_decodeImage", pixels.data(), stride, pixels.size()));
  for (std::size_t row = 0; row < header.height; ++row) take_row(&pixels[row * stride]);
  return {};
}

}  // namespace sedum
