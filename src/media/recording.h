// An audio file, read a little at a time. It is known by its bytes, never by its name.
#pragma once

#include <optional>
#include <string>

#include "media/resampler.h"
#include "platform/file.h"

namespace sedum {

// Any thread may read it.
class Recording {
 public:
  // Both refuse what cannot be decoded. A length of zero means the rest of the file.
  static Result<std::shared_ptr<const Recording>> of_file(File file, std::uint64_t offset,
                                                          std::uint64_t length);
  static Result<std::shared_ptr<const Recording>> of_bytes(std::string bytes);

  const std::string& name() const { return name_; }
  std::uint64_t size() const { return size_; }
  // As pread.
  std::ptrdiff_t read_at(std::uint64_t place, std::span<std::uint8_t> out) const;

 private:
  static Result<std::shared_ptr<const Recording>> checked(Recording recording);

  std::string name_;
  std::optional<File> file_;
  std::uint64_t offset_ = 0;
  std::uint64_t size_ = 0;
  std::string bytes_;                        // Without a file.
  std::vector<std::uint64_t> placeholders_;  // Where a WAV file has lengths that mean nothing.
};

class RecordingReader {
 public:
  static Result<std::unique_ptr<RecordingReader>> open(std::shared_ptr<const Recording> recording);

  // Appends a second or so, as models hear it, and says whether there may be more. What is damaged
  // becomes silence, or ends it early.
  Result<bool> read(std::vector<float>& out);
  // The share of the file's bytes that has been read.
  double progress() const;
  // Empty if there has been none.
  const std::string& damage() const { return damage_; }

 private:
  explicit RecordingReader(std::shared_ptr<const Recording> recording)
      : recording_(std::move(recording)) {}

  Result<bool> read_packet(std::vector<float>& out);
  void note_damage(std::string_view what);

  std::shared_ptr<const Recording> recording_;
  mutable std::uint64_t place_ = 0;
  std::unique_ptr<sedum_foreign_decoder, void (*)(sedum_foreign_decoder*)> decoder_{
      nullptr, sedum_foreign_decoder_free};
  std::optional<Resampler> resampler_;
  double seconds_ = 0;
  std::string damage_;
};

}  // namespace sedum
