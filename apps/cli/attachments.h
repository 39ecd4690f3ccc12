// Pictures and sounds, as OpenAI's messages hold them.
#pragma once

#include <string>

#include "common/json.h"

namespace sedum::cli {

enum class ImageUrl {
  // Holds the whole file, so that a saved conversation can outlive it. Each copy of the message
  // then takes more memory than the file.
  kData,
  // Names the library's one copy of the file, which lasts until release_images().
  kHandle,
};

// An `image_url` part. Its memory is the caller's to reserve.
Json read_image_part(const std::string& path, ImageUrl kind);
void release_images();
// An `input_audio` part, likewise.
Json read_sound_part(const std::string& path);

// `attachments` is a list of such parts, which go before the text.
Json user_message(std::string text, Json attachments);

}  // namespace sedum::cli
