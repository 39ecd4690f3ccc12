#include "media/sound.h"

#include <functional>
#include <map>
#include <mutex>
#include <span>

#include "foreign/text.h"
#include "media/recording.h"
#include "nn/audio_config.h"

namespace sedum {
namespace {

// A conversation sends its sounds again at every turn, while its session still holds them.
class LiveSounds {
 public:
  // Never destroyed, since a reply may still be running as an app exits.
  static LiveSounds& shared() {
    static LiveSounds& sounds = *new LiveSounds;
    return sounds;
  }

  std::shared_ptr<const Sound> find(const Attachment::Digest& digest) {
    const std::lock_guard lock(mutex_);
    const auto found = by_digest_.find(digest);
    return found == by_digest_.end() ? nullptr : found->second.lock();
  }

  void add(const std::shared_ptr<const Sound>& sound) {
    const std::lock_guard lock(mutex_);
    std::erase_if(by_digest_, [](const auto& each) { return each.second.expired(); });
    by_digest_[sound->digest()] = sound;
  }

 private:
  std::mutex mutex_;
  std::map<Attachment::Digest, std::weak_ptr<const Sound>> by_digest_;
};

// Gives `take` a second or so at a time.
Status read_samples(std::string_view file,
                    const std::function<Status(std::span<const float>)>& take) {
  SEDUM_ASSIGN(std::shared_ptr<const Recording> recording, Recording::of_bytes(file));
  SEDUM_ASSIGN(const auto reader, RecordingReader::open(std::move(recording)));
  std::vector<float> samples;
  for (bool has_more = true; has_more; samples.clear()) {
    SEDUM_ASSIGN(has_more, reader->read(samples));
    SEDUM_TRY(take(samples));
  }
  if (reader->damage().empty()) return {};
  return Error{ErrorKind::kCorrupt, reader->damage()};
}

}  // namespace

Result<std::shared_ptr<const Sound>> Sound::of_file(std::string bytes, Reservation reserved) {
  constexpr std::size_t kMostMinutes = 10;
  constexpr std::size_t kLeastSamples = kSampleRate / 50;
  SEDUM_TRY(reserved.grow_to(bytes.size()));
  const std::shared_ptr<Sound> sound(new Sound(std::move(bytes), std::move(reserved)));
  if (std::shared_ptr<const Sound> same = LiveSounds::shared().find(sound->digest())) return same;

  SEDUM_TRY(read_samples(sound->stored(), [&](std::span<const float> samples) -> Status {
    sound->length_ += samples.size();
    if (sound->length_ <= kMostMinutes * 60 * kSampleRate) return {};
    return fail(ErrorKind::kInvalidArgument,
                "a sound in a message may last up to {} minutes; transcribe a longer one",
                kMostMinutes);
  }));
  if (sound->length_ < kLeastSamples)
    return fail(ErrorKind::kInvalidArgument, "the sound lasts less than 20 ms");
  LiveSounds::shared().add(sound);
  return std::shared_ptr<const Sound>(sound);
}

Result<std::shared_ptr<const Sound>> Sound::of_base64(std::string_view encoded) {
  // Some clients send a data: URL, as they must for an image.
  if (encoded.starts_with("data:")) encoded.remove_prefix(encoded.find(',') + 1);
  SEDUM_ASSIGN(Reservation reserved, Reservation::of(most_base64_bytes(encoded)));
  Result<std::string> bytes = decode_base64(encoded);
  if (!bytes.ok()) return about("a sound's `data` is not valid base64", bytes.error());
  return of_file(*std::move(bytes), std::move(reserved));
}

std::vector<Sound::Clip> Sound::clips(std::size_t most_samples) const {
  const std::size_t each = divide_up(length_, divide_up(length_, most_samples));
  std::vector<Clip> all;
  for (std::size_t first = 0; first < length_; first += each)
    all.push_back({first, std::min(each, length_ - first)});
  return all;
}

Result<std::vector<float>> Sound::decode() const {
  std::vector<float> all;
  all.reserve(length_);
  SEDUM_TRY(read_samples(stored(), [&](std::span<const float> samples) {
    all.insert(all.end(), samples.begin(), samples.end());
    return Status();
  }));
  return all;
}

}  // namespace sedum
