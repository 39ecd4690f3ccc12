#include "media/resampler.h"

#include <cmath>

#include "graph/hearing.h"
#include "text/foreign_buffer.h"

namespace sedum {
namespace {

constexpr std::size_t kLeastRate = 2000;
constexpr std::size_t kMostRate = 768000;
constexpr std::size_t kMostChannels = 64;
constexpr float kLoudestSample = 1e6F;  // Past any real one, and its square is still finite.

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
  std::vector<float> mono(samples.size() / format_.channels);
  const float* sample = samples.data();
  for (float& mean : mono) {
    for (std::size_t channel = 0; channel < format_.channels; ++channel) mean += *sample++;
    mean = std::abs(mean) < kLoudestSample ? mean / static_cast<float>(format_.channels) : 0;
  }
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
