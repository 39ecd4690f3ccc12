// A file that comes with a message, and that a tower turns into rows for the decoder: a picture or
// a sound. Whatever compares or saves prompts needs only its bytes and their digest.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "platform/reservation.h"

namespace sedum {

class Image;
class Sound;

// It never changes, and counts its bytes against the memory ceiling for as long as it lives.
class Attachment {
 public:
  using Digest = std::array<std::uint8_t, 32>;

  Attachment(const Attachment&) = delete;
  Attachment& operator=(const Attachment&) = delete;
  virtual ~Attachment() = default;

  // SHA-256 of stored().
  const Digest& digest() const { return digest_; }
  // What a saved session keeps, and of_file() reads back in every later release.
  std::string_view stored() const { return bytes_; }

  // One of these is itself, and the other is null.
  virtual const Image* as_image() const { return nullptr; }
  virtual const Sound* as_sound() const { return nullptr; }

 protected:
  Attachment(std::string bytes, Reservation reserved);

 private:
  Reservation reserved_;
  std::string bytes_;
  Digest digest_{};
};

}  // namespace sedum
