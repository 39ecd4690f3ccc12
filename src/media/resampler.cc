#include "media/resampler.h"

#include <cmath>
#include <utility>

#include "foreign/buffer.h"
#include "nn/audio_config.h"

namespace sedum {
namespace {

constexpr std::size_t kLeastRate = 2000;
constexpr std::size_t kMostRate = 768000;
constexpr std::size_t kMostChannels = 64;

constexpr float kLoudestSample = 1e6F;  // Past any real one, and its square is still finite.
constexpr double kMeanSeconds = 0.1;
constexpr double kFadeSeconds = 0.005;
// Channels oppose each other when their sum has under 40% of the power that they have apart.
constexpr double kOpposition = -0.3;
constexpr double kOpposedWeight = 0.2;
constexpr double kLeastMean = 1e-20;  // Keeps the means out of subnormal numbers, which are slow.

float number_or_silence(float sample) { return std::abs(sample) < kLoudestSample ? sample : 0; }

}  // namespace

Downmix::Downmix(std::size_t channels, std::size_t rate)
    : channels_(channels),
      mean_rate_(1 / (kMeanSeconds * static_cast<double>(rate))),
      weight_rate_(1 / (kFadeSeconds * static_cast<double>(rate))) {}

double Downmix::weigh(Channel& channel, double sample, double mix) const {
  const double own = sample - std::exchange(channel.last, sample);
  const double others = mix - std::exchange(channel.last_mix, mix);
  channel.product += mean_rate_ * (own * others + kLeastMean - channel.product);
  channel.squares += mean_rate_ * (own * own + others * others + kLeastMean - channel.squares);
  const double wanted = channel.product < kOpposition * channel.squares ? kOpposedWeight : 1;
  channel.weight += weight_rate_ * (wanted - channel.weight);
  return channel.weight * sample;
}

std::vector<float> Downmix::mix(std::span<const float> samples) {
  std::vector<float> mono(samples.size() / channels_.size());
  const float* sample = samples.data();
  for (float& mean : mono) {
    double sum = number_or_silence(*sample++);
    for (Channel& channel : std::span(channels_).subspan(1))
      sum += weigh(channel, number_or_silence(*sample++), sum);
    mean = static_cast<float>(sum / static_cast<double>(channels_.size()));
  }
  return mono;
}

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
