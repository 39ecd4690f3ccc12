#include "media/recording.h"

#include <algorithm>
#include <cmath>

#include "foreign/buffer.h"
#include "media/audio_containers.h"
#include "nn/audio_config.h"

namespace sedum {
namespace {

constexpr std::size_t kMostPacketsAtOnce = 4096;
// A reader reserves whole steps. kTranscriptionBytes has room for the rest, which is all
// that an ordinary file needs.
constexpr std::size_t kReservedStep = 1 << 20;

std::string cause_of_refusal(std::string_view head, const std::string& reason) {
  if (head.empty()) return "it is empty";
  if (head.starts_with(std::string_view("FORM\0\0\0\0", 8))) return "its header states no length";
  if (head.find("ftyp3gp") == 4) return "3GP is read only if it holds AAC";
  if (reason.ends_with("no suitable format reader found")) return "it is in no known audio format";
  return "it is damaged or of another kind (" + reason + ")";
}

Error refusal(const Recording& recording, const Error& reason) {
  const std::string why = cause_of_refusal(head_of(recording), reason.message);
  return fail(
      ErrorKind::kInvalidArgument,
      "cannot read {}: {}. Sedum reads WAV, MP3, FLAC, Ogg, WebM, MKV, M4A, AAC, CAF, AIFF and AMR",
      recording.name(), why);
}

}  // namespace

Result<std::shared_ptr<const Recording>> Recording::of_file(File file, std::uint64_t offset,
                                                            std::uint64_t length) {
  SEDUM_ASSIGN(const std::uint64_t size, file.size());
  if (offset > size || length > size - offset) {
    return fail(ErrorKind::kInvalidArgument, "the range lies past the end of {}", file.path());
  }
  auto recording = std::make_shared<Recording>();
  recording->name_ = file.path();
  recording->file_ = std::move(file);
  recording->offset_ = offset;
  recording->size_ = length == 0 ? size - offset : length;
  return checked(std::move(recording));
}

Result<std::shared_ptr<const Recording>> Recording::of_bytes(std::string_view bytes) {
  auto recording = std::make_shared<Recording>();
  SEDUM_TRY(recording->bytes_room_.grow_to(bytes.size()));
  recording->name_ = "the audio";
  recording->size_ = bytes.size();
  recording->bytes_ = bytes;
  return checked(std::move(recording));
}

Result<std::shared_ptr<const Recording>> Recording::checked(std::shared_ptr<Recording> recording) {
  recording->repairs_ = find_repairs(*recording);
  recording->size_ = recording->repairs_.end.value_or(recording->size_);
  std::shared_ptr<const Recording> shared = std::move(recording);
  SEDUM_ASSIGN(const auto reader, RecordingReader::open(shared));
  std::vector<float> start;
  SEDUM_TRY(reader->read(start));
  if (start.empty() && !reader->damage().empty())
    return Error{ErrorKind::kInvalidArgument, reader->damage()};
  return shared;
}

Framing Recording::framing() const {
  return repairs_.framing == Framing::kWhole ? framing_of(*this) : repairs_.framing;
}

std::ptrdiff_t Recording::read_at(std::uint64_t place, std::span<std::uint8_t> out) const {
  if (place >= size_) return 0;
  out = out.first(std::min<std::uint64_t>(out.size(), size_ - place));
  if (!file_) std::copy_n(&bytes_[place], out.size(), out.begin());
  const std::ptrdiff_t count = file_ ? file_->read_at(offset_ + place, out) : std::ssize(out);
  for (const auto& [field, value] : repairs_.fields) {
    for (std::uint64_t byte = std::max(field, place);
         byte < std::min(field + value.size(), place + out.size()); ++byte)
      out[byte - place] = value[saturated_size(byte - field)];
  }
  return count;
}

RecordingReader::RecordingReader(std::shared_ptr<const Recording> recording)
    : recording_(std::move(recording)), heap_origin_(sedum_foreign_thread_heap_bytes()) {
  const std::lock_guard lock(recording_->mutex_);
  std::swap(room_, recording_->reader_room_);
}

RecordingReader::~RecordingReader() {
  const std::lock_guard lock(recording_->mutex_);
  if (room_.size() > recording_->reader_room_.size()) std::swap(room_, recording_->reader_room_);
}

// The decoder allocates a table or a tag, and then reads it in. Reserving at each read therefore
// comes before the pages are touched.
bool RecordingReader::reserve(std::size_t passing_bytes) const {
  const std::size_t bytes =
      std::max<std::ptrdiff_t>(sedum_foreign_thread_heap_bytes() - heap_origin_, 0) + passing_bytes;
  const Status reserved = room_.grow_to(bytes - bytes % kReservedStep);
  if (!reserved.ok() && !refusal_) refusal_ = reserved.error();
  return !refusal_;
}

Result<std::unique_ptr<RecordingReader>> RecordingReader::open(
    std::shared_ptr<const Recording> recording) {
  std::unique_ptr<RecordingReader> reader(new RecordingReader(std::move(recording)));
  const auto read = [](const void* context, std::uint64_t place, std::uint8_t* out,
                       std::size_t size) {
    const auto* self = static_cast<const RecordingReader*>(context);
    self->place_ = place;
    return self->reserve(0) ? self->recording_->read_at(place, {out, size}) : -1;
  };
  ForeignBuffer reason;
  reader->decoder_.reset(
      sedum_foreign_decoder_new({read, reader.get(), reader->recording_->size()}, reason.out()));
  if (!reader->reserve(0)) return *reader->refusal_;
  if (!reader->decoder_) return refusal(*reader->recording_, reason.error(ErrorKind::kCorrupt));
  reader->heap_bytes_ = sedum_foreign_thread_heap_bytes() - reader->heap_origin_;
  return reader;
}

double RecordingReader::progress() const {
  return std::min(static_cast<double>(place_) / static_cast<double>(recording_->size()), 1.0);
}

void RecordingReader::note_damage(std::string_view what) {
  if (damage_.empty()) damage_ = formatted("{} is damaged: {}", recording_->name(), what);
}

Result<bool> RecordingReader::read(std::vector<float>& out) {
  const std::size_t enough = out.size() + kSampleRate;
  for (std::size_t packets = 0; out.size() < enough && packets < kMostPacketsAtOnce; ++packets) {
    heap_origin_ = sedum_foreign_thread_heap_bytes() - heap_bytes_;
    SEDUM_ASSIGN(const bool goes_on, read_packet(out));
    heap_bytes_ = sedum_foreign_thread_heap_bytes() - heap_origin_;
    if (goes_on) continue;
    if (resampler_) SEDUM_TRY(resampler_->finish(out));
    return false;
  }
  return true;
}

Result<bool> RecordingReader::read_packet(std::vector<float>& out) {
  constexpr double kSlackSeconds = 0.25;  // For an encoder's padding.
  ForeignBuffer result;
  sedum_foreign_packet packet{};
  const bool is_decoded = sedum_foreign_decoder_next(decoder_.get(), &packet, result.out());
  // The samples are copied, and then mixed and resampled.
  if (!reserve(2 * result.bytes().size())) return *refusal_;
  if (!is_decoded) {
    note_damage(formatted("nothing after {:.1f} s can be read ({})", seconds_,
                          result.error(ErrorKind::kCorrupt).message));
    return false;
  }
  std::vector<float> samples;
  result.append_floats(samples);
  const SoundFormat given{packet.rate, packet.channels};
  if (!samples.empty() && (!resampler_ || resampler_->format() != given)) {
    if (resampler_) SEDUM_TRY(resampler_->finish(out));
    Result<Resampler> next = Resampler::from(given);
    if (!next.ok()) return about(recording_->name(), next.error());
    resampler_ = *std::move(next);
  }
  if (packet.is_damaged) note_damage(formatted("a part at {:.1f} s cannot be decoded", seconds_));
  if (!resampler_) {
    out.resize(out.size() + static_cast<std::size_t>(packet.silent_seconds * kSampleRate));
    seconds_ += packet.silent_seconds;
    if (packet.has_ended && (packet.stated_seconds > 0 || recording_->framing() != Framing::kWhole))
      note_damage("it ends before its sound begins");
    return !packet.has_ended;
  }

  const auto [rate, channels] = resampler_->format();
  SEDUM_TRY(resampler_->push(samples, out));
  const std::uint64_t silent_frames =
      std::llround(packet.silent_seconds * static_cast<double>(rate));
  SEDUM_TRY(add_silence(silent_frames, out));
  const std::uint64_t frames = samples.size() / channels + silent_frames;
  seconds_ += static_cast<double>(frames) / static_cast<double>(rate);
  if (packet.has_ended && seconds_ + kSlackSeconds < packet.stated_seconds) {
    note_damage(
        formatted("only {:.1f} s of its {:.1f} s are there", seconds_, packet.stated_seconds));
  }
  const Framing framing = packet.has_ended ? recording_->framing() : Framing::kWhole;
  if (framing == Framing::kCutShort)
    note_damage(formatted("it is cut short at {:.1f} s", seconds_));
  if (framing == Framing::kDamaged) note_damage("a part cannot be decoded");
  return !packet.has_ended;
}

Status RecordingReader::add_silence(std::uint64_t frames, std::vector<float>& out) {
  constexpr std::uint64_t kPieceFrames = 1024;
  for (std::uint64_t done = 0; done < frames; done += kPieceFrames) {
    const std::size_t count = std::min(frames - done, kPieceFrames);
    SEDUM_TRY(resampler_->push(std::vector<float>(count * resampler_->format().channels), out));
  }
  return {};
}

}  // namespace sedum
