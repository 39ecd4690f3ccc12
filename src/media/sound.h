// A sound in a message. Only its file and its length are kept, since a few kilobytes of silence can
// decode to many megabytes.
#pragma once

#include <memory>
#include <vector>

#include "media/attachment.h"

namespace sedum {

class Sound : public Attachment {
 public:
  // Any format that a Recording takes. They refuse one that is damaged, too short or too long.
  // While a sound lives, the same file gives the same object.
  static Result<std::shared_ptr<const Sound>> of_file(std::string bytes, Reservation reserved = {});
  static Result<std::shared_ptr<const Sound>> of_base64(std::string_view encoded);

  const Sound* as_sound() const override { return this; }
  // In samples, which are mono and at 16 kHz.
  std::size_t length() const { return length_; }

  struct Clip {
    std::size_t first;
    std::size_t samples;
  };
  // Of even length, with at most this many samples in each.
  std::vector<Clip> clips(std::size_t most_samples) const;
  // Its result is the caller's to reserve, and the decoder reserves its own memory.
  Result<std::vector<float>> decode() const;

 private:
  using Attachment::Attachment;

  std::size_t length_ = 0;
};

}  // namespace sedum
