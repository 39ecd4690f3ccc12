// The functions of libheif that are used here have been the same since its version 1.4.
#include <algorithm>
#include <memory>
#include <utility>

#include "platform/heif.h"
#include "platform/shared_library.h"

namespace sedum {
namespace {

// As in libheif/heif.h, whose handles are all pointers to opaque types.
struct HeifError {
  int code;
  int subcode;
  const char* message;
};
constexpr int kUnsupportedFeature = 4;
constexpr int kPluginLoadingError = 11;
constexpr int kRgbColourSpace = 1;
constexpr int kInterleavedRgba = 11;
constexpr int kInterleavedChannel = 10;

using HeifHandle = std::unique_ptr<void, void (*)(void*)>;

Status check(const HeifError& error) {
  if (error.code == 0) return {};
  const bool lacks_codec = error.code == kUnsupportedFeature || error.code == kPluginLoadingError;
  return fail(lacks_codec ? ErrorKind::kUnsupported : ErrorKind::kCorrupt, "libheif: {}",
              error.message);
}

Result<SharedLibrary> load_libheif() {
  Result<SharedLibrary> library =
      SharedLibrary::open("SEDUM_HEIF_LIBRARY", {"libheif.so.1", "libheif.dll", "heif.dll"});
  if (!library.ok()) return Error{ErrorKind::kUnsupported, library.error().message};
  if (library->find<void (*)()>("heif_context_read_from_memory_without_copy") == nullptr)
    return fail(ErrorKind::kUnsupported, "{} is not libheif", library->name());
  // Newer versions find their codecs here.
  using Init = HeifError (*)(void* parameters);
  if (const auto init = library->find<Init>("heif_init")) init(nullptr);
  return library;
}

struct PrimaryImage {
  static Result<PrimaryImage> open(Bytes file) {
    static const auto& loaded = *new Result(load_libheif());
    if (!loaded.ok()) return loaded.error();
    const SharedLibrary& heif = *loaded;
    HeifHandle context(heif.call<void*>("heif_context_alloc"),
                       heif.find<void (*)(void*)>("heif_context_free"));
    SEDUM_TRY(check(heif.call<HeifError>("heif_context_read_from_memory_without_copy",
                                         context.get(), file.data(), file.size(), nullptr)));
    void* image = nullptr;
    SEDUM_TRY(check(
        heif.call<HeifError>("heif_context_get_primary_image_handle", context.get(), &image)));
    return PrimaryImage{&heif,
                        std::move(context),
                        {image, heif.find<void (*)(void*)>("heif_image_handle_release")}};
  }

  const SharedLibrary* heif;
  HeifHandle context;
  HeifHandle image;
};

}  // namespace

Result<HeifHeader> read_heif_header(Bytes file) {
  SEDUM_ASSIGN(const PrimaryImage primary, PrimaryImage::open(file));
  const auto size = [&](const char* function) -> std::size_t {
    return std::max(primary.heif->call<int>(function, primary.image.get()), 0);
  };
  return HeifHeader{size("heif_image_handle_get_width"), size("heif_image_handle_get_height")};
}

Status decode_heif(Bytes file, const HeifHeader& header,
                   const std::function<void(const std::uint8_t* row)>& take_row) {
  SEDUM_ASSIGN(const PrimaryImage primary, PrimaryImage::open(file));
  const SharedLibrary& heif = *primary.heif;
  void* pixels = nullptr;
  SEDUM_TRY(check(heif.call<HeifError>("heif_decode_image", primary.image.get(), &pixels,
                                       kRgbColourSpace, kInterleavedRgba, nullptr)));
  const HeifHandle owner(pixels, heif.find<void (*)(void*)>("heif_image_release"));
  const auto has = [&](const char* function, std::size_t size) {
    return std::cmp_equal(heif.call<int>(function, pixels, kInterleavedChannel), size);
  };
  if (!has("heif_image_get_width", header.width) || !has("heif_image_get_height", header.height))
    return fail(ErrorKind::kCorrupt, "its size disagrees with its header");
  int stride = 0;
  const auto* rows = heif.call<const std::uint8_t*>("heif_image_get_plane_readonly", pixels,
                                                    kInterleavedChannel, &stride);
  for (std::size_t row = 0; row < header.height; ++row) take_row(rows + row * stride);
  return {};
}

}  // namespace sedum
