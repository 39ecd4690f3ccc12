#include "media/resampler.h"

#include "foreign/buffer.h"
#include "nn/audio_config.h"

namespace sedum {
namespace {

constexpr std::size_t kLeastRate = 2000;
constexpr std::size_t kMostRate = 768000;
constexpr std::size_t kMostChannels = 64;

}  // namespace

Result<Resampler> Resampler::from(SoundFormat format) {
  if (format.rate < kLeastRate || format.rate > kMostRate || format.channels < 1 ||
      format.channels > kMostChannels) {
    return fail(ErrorKind::kUnsupported,
                "{} channels at {} Hz are not supported; Sedum takes 1 to {}, at {} to {} Hz",
                format.channels, format.rate, kMostChannels, kLeastRate, kMostRate);
  }
  Resampler resampler(format);
  if (format.rate == kSampleRate) return resampler;
  ForeignBuffer reason;
  resampler.filter_.reset(sedum_foreign_resampler_new(format.rate, kSampleRate, reason.out()));
  if (!resampler.filter_) return reason.error(ErrorKind::kUnsupported);
  return resampler;
}

Status Resampler::push(std::span<const float> samples, std::vector<float>& out) {
  const std::vector<float> mono = downmix_.mix(samples);
  taken_ += mono.size();
  if (filter_ && !mono.empty()) return filter(mono, out);
  out.insert(out.end(), mono.begin(), mono.end());
  return {};
}

Status Resampler::filter(std::span<const float> mono, std::vector<float>& out) {
  ForeignBuffer result;
  if (!sedum_foreign_resampler_push(filter_.get(), mono.data(), mono.size(), result.out()))
    return result.error(ErrorKind::kInternal);
  given_ += result.append_floats(out);
  return {};
}

Status Resampler::finish(std::vector<float>& out) {
  if (!filter_) return {};
  const std::uint64_t due = taken_ * kSampleRate / format_.rate;
  const std::size_t size = out.size() + std::max(due, given_) - given_;
  SEDUM_TRY(filter(std::vector<float>(format_.rate / 10), out));
  out.resize(size);
  return {};
}

}  // namespace sedum
