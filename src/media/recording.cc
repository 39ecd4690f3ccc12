#include "media/recording.h"

#include <algorithm>
#include <array>

#include "graph/hearing.h"
#include "text/foreign_buffer.h"

namespace sedum {
namespace {

constexpr std::size_t kHeadBytes = 64 << 10;
constexpr std::size_t kMostPacketsAtOnce = 4096;

std::string head_of(const Recording& recording) {
  std::string head(kHeadBytes, '\0');
  const std::span bytes(reinterpret_cast<std::uint8_t*>(head.data()), head.size());
  head.resize(std::max<std::ptrdiff_t>(recording.read_at(0, bytes), 0));
  return head;
}

// Whether what is at `place` is not more samples: the end, another chunk, or a tag.
bool sound_ends_at(const Recording& recording, std::uint64_t place) {
  std::array<std::uint8_t, 8> next{};
  if (recording.read_at(place, next) < std::ssize(next)) return true;
  const std::string_view name = text_of(std::span(next).first(4));
  if (name.starts_with("ID3") || name.starts_with("TAG")) return true;
  return std::ranges::all_of(name, [](char letter) { return letter >= ' ' && letter <= '~'; }) &&
         read_unaligned<std::uint32_t>(&next[4]) <= recording.size() - place;
}

// A program that writes to a pipe cannot go back to fill in the lengths, and leaves zero or a huge
// number there. One that died leaves an old length. All ones tells the decoder to read what is
// present.
std::vector<std::uint64_t> wav_placeholders(const Recording& recording) {
  const std::string head = head_of(recording);
  constexpr std::uint32_t kHuge = 0x7FFF0000;
  if (!head.starts_with("RIFF")) return {};
  for (std::size_t place = 12; place + 8 <= head.size();) {
    const std::size_t length = read_unaligned<std::uint32_t>(bytes_of(head).data() + place + 4);
    if (head.substr(place, 4) != "data") {
      place += 8 + round_up(length, 2);
      continue;
    }
    const bool is_stale = !sound_ends_at(recording, place + 8 + round_up(length, 2));
    if (length == 0 || length >= kHuge || is_stale) return {4, place + 4};
    break;
  }
  return {4};
}

std::string cause_of_refusal(std::string_view head, const std::string& reason) {
  if (head.empty()) return "it is empty";
  if (head.starts_with("\x1A\x45\xDF\xA3")) return "WebM and Matroska are not supported";
  if (head.starts_with("RF64")) return "RF64 is not supported";
  if (head.starts_with(std::string_view("FORM\0\0\0\0", 8))) return "its header states no length";
  if (head.find("OpusHead") != std::string::npos) return "Opus is not supported";
  if (reason.ends_with("aac too complex")) return "only AAC-LC of one or two channels is supported";
  if (reason.ends_with("no suitable format reader found")) return "it is in no known audio format";
  return "it is damaged or of another kind (" + reason + ")";
}

Error refusal(const Recording& recording, const Error& reason) {
  const std::string why = cause_of_refusal(head_of(recording), reason.message);
  return fail(ErrorKind::kInvalidArgument,
              "cannot read {}: {}. Sedum reads WAV, MP3, FLAC, Ogg Vorbis, M4A and AIFF",
              recording.name(), why);
}

}  // namespace

Result<std::shared_ptr<const Recording>> Recording::of_file(File file, std::uint64_t offset,
                                                            std::uint64_t length) {
  SEDUM_ASSIGN(const std::uint64_t size, file.size());
  if (offset > size || length > size - offset) {
    return fail(ErrorKind::kInvalidArgument, "the range lies past the end of {}", file.path());
  }
  Recording recording;
  recording.name_ = file.path();
  recording.file_ = std::move(file);
  recording.offset_ = offset;
  recording.size_ = length == 0 ? size - offset : length;
  return checked(std::move(recording));
}

Result<std::shared_ptr<const Recording>> Recording::of_bytes(std::string bytes) {
  Recording recording;
  recording.name_ = "the audio";
  recording.size_ = bytes.size();
  recording.bytes_ = std::move(bytes);
  return checked(std::move(recording));
}

Result<std::shared_ptr<const Recording>> Recording::checked(Recording recording) {
  recording.placeholders_ = wav_placeholders(recording);
  auto shared = std::make_shared<const Recording>(std::move(recording));
  SEDUM_ASSIGN(const auto reader, RecordingReader::open(shared));
  std::vector<float> start;
  SEDUM_TRY(reader->read(start));
  if (start.empty() && !reader->damage().empty())
    return Error{ErrorKind::kInvalidArgument, reader->damage()};
  return shared;
}

std::ptrdiff_t Recording::read_at(std::uint64_t place, std::span<std::uint8_t> out) const {
  if (place >= size_) return 0;
  out = out.first(std::min<std::uint64_t>(out.size(), size_ - place));
  if (!file_) std::copy_n(&bytes_[place], out.size(), out.begin());
  const std::ptrdiff_t count = file_ ? file_->read_at(offset_ + place, out) : std::ssize(out);
  for (const std::uint64_t field : placeholders_) {
    for (std::uint64_t byte = std::max(field, place);
         byte < std::min(field + 4, place + out.size()); ++byte)
      out[byte - place] = 0xFF;
  }
  return count;
}

Result<std::unique_ptr<RecordingReader>> RecordingReader::open(
    std::shared_ptr<const Recording> recording) {
  std::unique_ptr<RecordingReader> reader(new RecordingReader(std::move(recording)));
  const auto read = [](const void* context, std::uint64_t place, std::uint8_t* out,
                       std::size_t size) {
    const auto* self = static_cast<const RecordingReader*>(context);
    self->place_ = place;
    return self->recording_->read_at(place, {out, size});
  };
  ForeignBuffer reason;
  reader->decoder_.reset(
      sedum_foreign_decoder_new({read, reader.get(), reader->recording_->size()}, reason.out()));
  if (!reader->decoder_) return refusal(*reader->recording_, reason.error(ErrorKind::kCorrupt));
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
    SEDUM_ASSIGN(const bool goes_on, read_packet(out));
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
  if (!sedum_foreign_decoder_next(decoder_.get(), &packet, result.out())) {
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
  if (packet.lost_frames > 0)
    note_damage(formatted("a part at {:.1f} s cannot be decoded", seconds_));
  if (!resampler_) {
    if (packet.has_ended && packet.stated_frames > 0)
      note_damage("it ends before its sound begins");
    return !packet.has_ended;
  }

  const auto [rate, channels] = resampler_->format();
  samples.insert(samples.end(), packet.lost_frames * channels, 0);
  SEDUM_TRY(resampler_->push(samples, out));
  seconds_ += static_cast<double>(samples.size()) / static_cast<double>(channels * rate);
  const double stated = static_cast<double>(packet.stated_frames) / static_cast<double>(rate);
  if (packet.has_ended && seconds_ + kSlackSeconds < stated) {
    note_damage(formatted("only {:.1f} s of its {:.1f} s are there", seconds_, stated));
  }
  return !packet.has_ended;
}

}  // namespace sedum
