// An audio file, read a little at a time. Its format is detected from its bytes, not its name.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "media/resampler.h"
#include "platform/file.h"
#include "platform/reservation.h"

namespace sedum {

enum class Framing { kWhole, kCutShort, kDamaged };

struct AudioRepairs {
  std::vector<std::pair<std::uint64_t, std::string>> fields;  // Places, and what is read there.
  std::optional<std::uint64_t> end;  // Of its sound, if the decoder would read on past that.
  Framing framing = Framing::kWhole;
};

// Any thread may read it.
class Recording {
 public:
  // Both refuse what cannot be decoded. A length of zero means the rest of the file.
  static Result<std::shared_ptr<const Recording>> of_file(File file, std::uint64_t offset,
                                                          std::uint64_t length);
  static Result<std::shared_ptr<const Recording>> of_bytes(std::string_view bytes);

  const std::string& name() const { return name_; }
  std::uint64_t size() const { return size_; }
  // As pread.
  std::ptrdiff_t read_at(std::uint64_t place, std::span<std::uint8_t> out) const;

 private:
  friend class RecordingReader;

  static Result<std::shared_ptr<const Recording>> checked(std::shared_ptr<Recording> recording);
  Framing framing() const;

  std::string name_;
  std::optional<File> file_;
  std::uint64_t offset_ = 0;
  std::uint64_t size_ = 0;
  Reservation bytes_room_;
  std::string bytes_;  // Without a file.
  AudioRepairs repairs_;
  // What the last reader reserved, kept for the next. If another reservation fails in between, such
  // as a model's, the ceiling that its error suggests then has room for the reader too.
  mutable std::mutex mutex_;
  mutable Reservation reader_room_;
};

class RecordingReader {
 public:
  static Result<std::unique_ptr<RecordingReader>> open(std::shared_ptr<const Recording> recording);
  ~RecordingReader();

  // Appends a second or so of 16 kHz mono sound, and says whether there may be more. What is
  // damaged becomes silence, or ends it early.
  Result<bool> read(std::vector<float>& out);
  // The share of the file's bytes that has been read.
  double progress() const;
  // Describes the first damage that was found. Empty if there has been none.
  const std::string& damage() const { return damage_; }

 private:
  explicit RecordingReader(std::shared_ptr<const Recording> recording);

  bool reserve(std::size_t passing_bytes) const;
  Result<bool> read_packet(std::vector<float>& out);
  Status add_silence(std::uint64_t frames, std::vector<float>& out);
  void note_damage(std::string_view what);

  std::shared_ptr<const Recording> recording_;
  mutable std::uint64_t place_ = 0;
  mutable Reservation room_;
  mutable std::optional<Error> refusal_;  // Set when the memory ceiling refuses a reservation.
  // What the decoder and the resampler hold between calls, and what the thread's counter of the
  // Rust heap would be without them during one.
  std::ptrdiff_t heap_bytes_ = 0;
  std::ptrdiff_t heap_origin_ = 0;
  std::unique_ptr<sedum_foreign_decoder, void (*)(sedum_foreign_decoder*)> decoder_{
      nullptr, sedum_foreign_decoder_free};
  std::optional<Resampler> resampler_;
  double seconds_ = 0;
  std::string damage_;
};

}  // namespace sedum
