#include "attachments.h"

#include <filesystem>
#include <vector>

#include "common/system.h"
#include "input.h"
#include "output.h"
#include "sedum/sedum.hpp"

namespace sedum::cli {
namespace {

std::vector<Image>& open_images() {
  static std::vector<Image> images;
  return images;
}

// Of a file that is known to be one of these four.
std::string_view media_type(std::string_view bytes) {
  if (bytes.starts_with("\x89PNG")) return "image/png";
  if (bytes.starts_with("GIF")) return "image/gif";
  return bytes.starts_with("RIFF") ? "image/webp" : "image/jpeg";
}

Image open_bytes(const std::string& path, const std::string& bytes) {
  try {
    return Image(std::as_bytes(std::span(bytes)));
  } catch (const Exception& error) {
    if (error.kind() == SEDUM_ERROR_OUT_OF_MEMORY) throw;
    throw Failure("{}: {}", path, error.what());
  }
}

// `reserved` is for the bytes, and comes to hold the result too.
std::string with_base64(std::string text, std::string_view bytes, MemoryReservation& reserved) {
  const std::size_t size = text.size() + (bytes.size() + 2) / 3 * 4;
  reserved.resize(bytes.size() + size);
  text.reserve(size);
  // A piece has whole groups of three bytes, so only the last is padded.
  constexpr std::size_t kPieceBytes = 3 << 14;
  for (std::size_t at = 0; at < bytes.size(); at += kPieceBytes)
    text += base64(bytes.substr(at, kPieceBytes));
  return text;
}

std::string data_url(const std::string& path) {
  const std::string bytes = read_binary_file(path);
  // The library's copy of the file is gone before the URL is made, and is smaller.
  MemoryReservation reserved(bytes.size());
  std::ignore = open_bytes(path, bytes);
  return with_base64(fmt::format("data:{};base64,", media_type(bytes)), bytes, reserved);
}

Image open_file(const std::string& path) {
  // The library reads a regular file straight into place, but not a pipe.
  if (std::error_code code; !std::filesystem::is_regular_file(native_path(path), code)) {
    const std::string bytes = read_binary_file(path);
    const MemoryReservation reserved(bytes.size());
    return open_bytes(path, bytes);
  }
  try {
    return Image(std::string_view(path));
  } catch (const Exception& error) {
    if (error.kind() == SEDUM_ERROR_OUT_OF_MEMORY) throw;
    throw Failure("{}", error.what());
  }
}

}  // namespace

Json read_image_part(const std::string& path, ImageUrl kind) {
  Json part = {{"type", "image_url"}};
  part["image_url"]["url"] =
      kind == ImageUrl::kData ? data_url(path) : open_images().emplace_back(open_file(path)).url();
  return part;
}

void release_images() { open_images().clear(); }

Json read_sound_part(const std::string& path) {
  const std::string bytes = read_binary_file(path);
  MemoryReservation reserved(bytes.size());
  Json part = {{"type", "input_audio"}};
  part["input_audio"]["data"] = with_base64("", bytes, reserved);
  return part;
}

Json user_message(std::string text, Json attachments) {
  Json message = {{"role", "user"}};
  if (attachments.empty()) {
    message["content"] = std::move(text);
    return message;
  }
  attachments.push_back({{"type", "text"}});
  attachments.back()["text"] = std::move(text);
  message["content"] = std::move(attachments);
  return message;
}

}  // namespace sedum::cli
