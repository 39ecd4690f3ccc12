#include "media/image_file.h"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <limits>

#include "foreign/buffer.h"
#include "platform/heif.h"
#include "platform/reservation.h"

namespace sedum {
namespace {

constexpr std::string_view kPpm = "PPM";

struct ImageSignature {
  std::string_view format;
  std::size_t offset;
  std::string_view bytes;
  bool is_readable = false;
};

constexpr ImageSignature kImageSignatures[] = {
    {"JPEG", 0, "\xFF\xD8\xFF", true},
    {"PNG", 0, "\x89PNG", true},
    {"WebP", 8, "WEBP", true},
    {"GIF", 0, "GIF8", true},
    {kPpm, 0, "P6\n", true},
    {"AVIF", 4, "ftypavi", true},
    {"HEIC", 4, "ftyphe", true},
    {"HEIC", 4, "ftypmif1", true},
    {"HEIC", 4, "ftypmsf1", true},
    {"TIFF", 0, "II*"},
    {"TIFF", 0, {"MM\0*", 4}},
    {"BMP", 0, "BM"},
    {"PDF", 0, "%PDF"},
    {"JPEG XL", 0, "\xFF\x0A"},
    {"JPEG XL", 4, "JXL "},
};

Result<std::string_view> sniff_image(std::string_view file) {
  const auto refuse = [](std::string_view format) {
    return fail(ErrorKind::kUnsupported,
                "the image is {}, which Sedum does not read; convert it to JPEG, PNG, WebP or GIF",
                format);
  };
  const std::string_view start = file.substr(0, 1024);
  for (const ImageSignature& signature : kImageSignatures) {
    if (!start.substr(std::min(signature.offset, start.size())).starts_with(signature.bytes))
      continue;
    if (signature.is_readable) return signature.format;
    return refuse(signature.format);
  }
  if (start.find("<svg") != start.npos) return refuse("SVG");
  return fail(ErrorKind::kInvalidArgument, "the image is {}",
              file.empty() ? "empty" : "not a JPEG, PNG, WebP, GIF, HEIC or AVIF file");
}

// The reason is a library's, and may end in a line break or quote the file.
Error damaged_image(std::string_view format, std::string reason) {
  std::erase_if(reason, [](char letter) { return letter < ' ' || letter > '~'; });
  reason.erase(reason.find_last_not_of(" .") + 1);
  return fail(ErrorKind::kInvalidArgument, "the {} image is damaged or cut short ({})", format,
              reason);
}

std::string ppm_header(ImageSize size) {
  return formatted("P6\n{} {}\n255\n", size.width, size.height);
}

// Only in the form that write_ppm gives.
Result<ImageHeader> read_ppm_header(std::string_view file) {
  ImageSize size;
  const char* const end = file.data() + file.size();
  const char* const gap = std::from_chars(file.data() + file.find('\n') + 1, end, size.width).ptr;
  if (gap != end) std::from_chars(gap + 1, end, size.height);
  const std::string header = ppm_header(size);
  if (file.size() < header.size()) return damaged_image(kPpm, "its header is unfinished");
  if (!file.starts_with(header)) {
    return fail(ErrorKind::kUnsupported, "a PPM image must have 8 bits and no comments");
  }
  SEDUM_TRY(check_image_size(size));
  if (file.size() - header.size() != size.pixels() * Rgb::kChannels) {
    return damaged_image(kPpm, "its length disagrees with its header");
  }
  return ImageHeader{kPpm, {.size = size}};
}

// A decoder copies the metadata that it passes. If the header parses from the start of the file
// alone, there is little of it, and no memory need be reserved. WebP keeps its EXIF after the
// pixels.
Result<sedum_foreign_image> read_compressed_header(std::string_view file, std::string_view format) {
  constexpr std::size_t kUsualHeaderBytes = 256 << 10;
  const std::uint8_t* const data = bytes_of(file).data();
  sedum_foreign_image found{};
  if (ForeignBuffer reason;
      format != "WebP" && file.size() > kUsualHeaderBytes &&
      sedum_foreign_image_header(data, kUsualHeaderBytes, &found, reason.out()))
    return found;

  SEDUM_ASSIGN(const Reservation metadata, Reservation::of(2 * file.size()));
  ForeignBuffer reason;
  if (sedum_foreign_image_header(data, file.size(), &found, reason.out())) return found;
  return damaged_image(format, reason.text());
}

bool is_heif(std::string_view format) { return format == "HEIC" || format == "AVIF"; }

Error heif_failure(std::string_view format, const Error& cause) {
  if (cause.kind != ErrorKind::kUnsupported) return damaged_image(format, cause.message);
  return fail(ErrorKind::kUnsupported, "the image is {}, which this system cannot decode ({})",
              format, cause.message);
}

// The system's decoder holds the whole picture in several forms, and has its own code and tables.
Result<sedum_foreign_image> read_system_header(std::string_view file, std::string_view format) {
  constexpr std::uint64_t kBytesForPixel = 16;
  constexpr std::uint64_t kDecoderBytes = 32 << 20;
  SEDUM_ASSIGN(const Reservation room, Reservation::of(kDecoderBytes));
  const Result<HeifHeader> header = read_heif_header(bytes_of(file));
  if (!header.ok()) return heif_failure(format, header.error());
  return sedum_foreign_image{.width = static_cast<std::uint32_t>(header->width),
                             .height = static_cast<std::uint32_t>(header->height),
                             .channels = 4,
                             .sample_bytes = 1,
                             .orientation = static_cast<std::uint8_t>(header->orientation),
                             .decoding_bytes = kDecoderBytes + 2 * file.size() +
                                               kBytesForPixel * header->width * header->height};
}

template <typename Sample>
void flatten_samples(const std::uint8_t* row, const PixelLayout& layout, std::uint8_t* out) {
  constexpr std::uint64_t kFull = std::numeric_limits<Sample>::max();
  const std::size_t channels = layout.channels;
  const std::size_t green = channels < 3 ? 0 : 1;
  const std::size_t red = layout.is_blue_first ? 2 : 0;
  const std::size_t blue = 2 * green - red;
  for (std::size_t x = 0; x < layout.size.width; ++x) {
    const auto sample = [&](std::size_t channel) -> std::uint64_t {
      return read_unaligned<Sample>(row + (x * channels + channel) * sizeof(Sample));
    };
    const std::uint64_t alpha = channels % 2 == 0 ? sample(channels - 1) : kFull;
    const auto on_white = [&](std::size_t channel) {
      constexpr std::uint64_t kLevel = kFull * kFull / 255;
      return (sample(channel) * alpha + kFull * (kFull - alpha) + kLevel / 2) / kLevel;
    };
    *out++ = on_white(red);
    *out++ = on_white(green);
    *out++ = on_white(blue);
  }
}

// Writes one row as Rgb has it: rounded to eight bits, and composited on white.
void flatten_row(const std::uint8_t* row, const PixelLayout& layout, std::uint8_t* out) {
  if (layout.is_rgb()) {
    std::memcpy(out, row, layout.size.width * Rgb::kChannels);
  } else if (layout.sample_bytes == 1) {
    flatten_samples<std::uint8_t>(row, layout, out);
  } else {
    flatten_samples<std::uint16_t>(row, layout, out);
  }
}

}  // namespace

Status check_image_size(ImageSize size) {
  if (size.width == 0 || size.height == 0) {
    return fail(ErrorKind::kInvalidArgument, "the image is {}x{}, and so has no pixels", size.width,
                size.height);
  }
  if (std::max(size.width, size.height) > kMaxImageSide || size.pixels() > kMaxImagePixels) {
    return fail(
        ErrorKind::kInvalidArgument,
        "the image is {}x{}, past the limit of {} million pixels or {} on a side; shrink it",
        size.width, size.height, kMaxImagePixels / 1'000'000, kMaxImageSide);
  }
  return {};
}

Error too_many_image_bytes(std::size_t size) {
  return fail(ErrorKind::kInvalidArgument, "the image has {} bytes, past the limit of {} MiB", size,
              kMaxImageBytes >> 20);
}

Result<ImageHeader> read_image_header(std::string_view file) {
  SEDUM_ASSIGN(const std::string_view format, sniff_image(file));
  if (format == kPpm) return read_ppm_header(file);
  if (file.size() > kMaxImageBytes) return too_many_image_bytes(file.size());

  SEDUM_ASSIGN(const sedum_foreign_image found,
               (is_heif(format) ? read_system_header : read_compressed_header)(file, format));
  const ImageSize size{found.width, found.height};
  SEDUM_TRY(check_image_size(size));
  const PixelLayout layout{.size = size,
                           .channels = found.channels,
                           .sample_bytes = found.sample_bytes,
                           .orientation = found.orientation};
  // This cap is too large for any reservation to succeed, but sums with it do not overflow.
  constexpr std::uint64_t kMostBytes = std::numeric_limits<std::size_t>::max() / 2;
  const std::uint64_t bytes = found.decoding_bytes + size.width * Rgb::kChannels;
  return ImageHeader{format, layout, static_cast<std::size_t>(std::min(bytes, kMostBytes))};
}

Status decode_rows(std::string_view file, const ImageHeader& header, const RowSink& sink) {
  const PixelLayout& layout = header.layout;
  const std::size_t row_bytes = layout.size.width * Rgb::kChannels;
  if (header.format == kPpm) {
    const Bytes pixels = bytes_of(file).last(layout.size.height * row_bytes);
    for (std::size_t y = 0; y < layout.size.height; ++y) sink(&pixels[y * row_bytes]);
    return {};
  }

  std::vector<std::uint8_t> flat(row_bytes);
  RowSink flatten = [&](const std::uint8_t* row) {
    if (!layout.is_rgb()) flatten_row(row, layout, flat.data());
    sink(layout.is_rgb() ? row : flat.data());
  };
  if (is_heif(header.format)) {
    const Status status =
        decode_heif(bytes_of(file), {layout.size.width, layout.size.height}, flatten);
    return status.ok() ? status : heif_failure(header.format, status.error());
  }
  const auto take_row = [](void* context, const std::uint8_t* row) {
    (*static_cast<RowSink*>(context))(row);
  };
  const sedum_foreign_image found{.width = static_cast<std::uint32_t>(layout.size.width),
                                  .height = static_cast<std::uint32_t>(layout.size.height),
                                  .channels = static_cast<std::uint8_t>(layout.channels),
                                  .sample_bytes = static_cast<std::uint8_t>(layout.sample_bytes),
                                  .decoding_bytes = header.decoding_bytes};
  ForeignBuffer reason;
  if (sedum_foreign_image_decode(bytes_of(file).data(), file.size(), &found, take_row, &flatten,
                                 reason.out()))
    return {};
  return about(
      formatted("the image of {}x{}", layout.upright_size().width, layout.upright_size().height),
      damaged_image(header.format, reason.text()));
}

std::size_t ppm_bytes(ImageSize size) {
  return ppm_header(size).size() + size.pixels() * Rgb::kChannels;
}

std::string write_ppm(const std::uint8_t* pixels, const PixelLayout& layout, std::size_t stride) {
  std::string file = ppm_header(layout.size);
  const std::size_t start = file.size();
  file.resize(ppm_bytes(layout.size));
  auto* out = reinterpret_cast<std::uint8_t*>(&file[start]);
  for (std::size_t y = 0; y < layout.size.height; ++y)
    flatten_row(pixels + y * stride, layout, out + y * layout.size.width * Rgb::kChannels);
  return file;
}

}  // namespace sedum
