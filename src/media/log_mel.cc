#include "media/log_mel.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "base/bytes.h"

namespace sedum {
namespace {

constexpr std::size_t kLeastFrames = 16;
constexpr std::size_t kFramesAtOnce = 48;
constexpr float kPreemphasis = 0.97F;
constexpr double kTwoPi = 2 * std::numbers::pi;

bool is_nemos(const AudioConfig& audio) {
  return audio.spectrum == Spectrum::kStandardised || audio.spectrum == Spectrum::kLogarithms;
}

// Slaney's scale: even steps up to 1 kHz, and even ratios above.
constexpr double kMelsAtKilohertz = 15;
double mel_step() { return std::log(6.4) / 27; }
double hertz_of(double mel) {
  return 1000 * (mel < kMelsAtKilohertz ? mel / kMelsAtKilohertz
                                        : std::exp(mel_step() * (mel - kMelsAtKilohertz)));
}

// The edges of the filters, which are evenly spaced in mels up to half the sample rate.
double slaney_edge(double share) {
  return hertz_of(share * (kMelsAtKilohertz + std::log(kSampleRate / 2000.0) / mel_step()));
}
double htk_edge(double share) { return 700 * (std::pow(1 + kSampleRate / 1400.0, share) - 1); }

void clamp_to_peak(std::vector<float>& frames) {
  constexpr float kLeastPower = 1e-10F;
  const float least = std::max(std::ranges::max(frames) * 1e-8F, kLeastPower);
  const float floor = std::log10(least);
  for (float& value : frames) value = ((value > least ? std::log10(value) : floor) + 4) / 4;
}

void standardise(std::vector<float>& frames, std::size_t bins) {
  const std::size_t count = frames.size() / bins;
  for (std::size_t bin = 0; bin < bins; ++bin) {
    double sum = 0;
    double squares = 0;
    for (std::size_t index = bin; index < frames.size(); index += bins) {
      sum += frames[index];
      squares += static_cast<double>(frames[index]) * frames[index];
    }
    const double mean = sum / static_cast<double>(count);
    const double deviation =
        std::sqrt(std::max(squares - sum * mean, 0.0) / static_cast<double>(count - 1));
    for (std::size_t index = bin; index < frames.size(); index += bins) {
      frames[index] = static_cast<float>((frames[index] - mean) / (deviation + 1e-5));
    }
  }
}

}  // namespace

LogMel::LogMel(const AudioConfig& audio, const Kernels& kernels)
    : audio_(audio),
      kernels_(kernels),
      window_(audio.spectrum == Spectrum::kMagnitudes ? 320 : 400) {
  const bool is_whisper = audio.spectrum == Spectrum::kClamped;
  const std::size_t fft_size = is_whisper ? window_ : 512;
  const auto window_period = static_cast<double>(is_nemos(audio) ? window_ - 1 : window_);
  std::vector<double> cosines(fft_size);
  for (std::size_t step = 0; step < fft_size; ++step) {
    cosines[step] = std::cos(kTwoPi * static_cast<double>(step) / static_cast<double>(fft_size));
  }
  frequencies_ = round_up(fft_size / 2 + 1, 8);
  dft_basis_.reserve(window_ * 2 * frequencies_);
  for (std::size_t sample = 0; sample < window_; ++sample) {
    const double hann = 0.5 - 0.5 * std::cos(kTwoPi * static_cast<double>(sample) / window_period);
    for (const std::size_t phase : {std::size_t{0}, fft_size / 4}) {
      for (std::size_t frequency = 0; frequency < frequencies_; ++frequency) {
        dft_basis_.push_back(
            static_cast<float>(hann * cosines[(frequency * sample + phase) % fft_size]));
      }
    }
  }
  add_filters(fft_size);
}

// The mel filter bank: triangles of equal area, or for Gemma of equal height.
void LogMel::add_filters(std::size_t fft_size) {
  const bool is_htk = audio_.spectrum == Spectrum::kMagnitudes;
  const auto edge = [&](std::size_t index) {
    const double share = static_cast<double>(index) / static_cast<double>(audio_.bins + 1);
    return is_htk ? htk_edge(share) : slaney_edge(share);
  };
  const double spacing = kSampleRate / static_cast<double>(fft_size);
  for (std::size_t bin = 0; bin < audio_.bins; ++bin) {
    const double low = edge(bin);
    const double middle = edge(bin + 1);
    const double high = edge(bin + 2);
    MelFilter& filter =
        filters_.emplace_back(MelFilter{static_cast<std::size_t>(low / spacing) + 1});
    for (std::size_t frequency = filter.first; static_cast<double>(frequency) * spacing < high;
         ++frequency) {
      const double hertz = static_cast<double>(frequency) * spacing;
      const double height =
          std::min((hertz - low) / (middle - low), (high - hertz) / (high - middle));
      filter.weights.push_back(static_cast<float>(is_htk ? height : height * 2 / (high - low)));
    }
  }
}

// Pads each end by half a window, so that frames are centred as in torch.stft. Whisper pads by
// reflection. The others pad with zeros, and Parakeet has its pre-emphasis applied here.
std::vector<float> LogMel::pad_for_frames(std::span<const float> samples,
                                          std::size_t frames) const {
  const std::size_t half = window_ / 2;
  const std::size_t length = std::max(frames * kFrameSamples, samples.size());
  std::vector<float> padded(length + window_);
  std::ranges::copy(samples, padded.begin() + half);
  if (audio_.spectrum == Spectrum::kMagnitudes) return padded;
  if (is_nemos(audio_)) {
    for (std::size_t index = 1; index < samples.size(); ++index)
      padded[half + index] -= kPreemphasis * samples[index - 1];
    return padded;
  }
  for (std::size_t step = 1; step <= half; ++step) {
    padded[half - step] = padded[half + step];
    padded[half + length - 1 + step] = padded[half + length - 1 - step];
  }
  return padded;
}

std::vector<float> LogMel::of(std::span<const float> samples, std::size_t most_silence) const {
  const std::size_t bins = audio_.bins;
  const std::size_t silence = std::min(most_silence, audio_.most_samples() - samples.size());
  const std::size_t length =
      audio_.is_padded ? round_up(samples.size() + silence, audio_.row_samples()) : samples.size();
  const bool of_magnitudes = audio_.spectrum == Spectrum::kMagnitudes;
  const std::size_t count =
      of_magnitudes ? frames_for_tower(length) : std::max(length / kFrameSamples, kLeastFrames);
  const std::vector<float> padded = pad_for_frames(samples, count);
  const std::size_t frames_with_sound =
      std::min(count, divide_up(samples.size() + window_, kFrameSamples));

  std::vector<float> frames(count * bins);
  const std::size_t width = 2 * frequencies_;
  std::vector<float> spectra(kFramesAtOnce * width);
  for (std::size_t first = 0; first < frames_with_sound; first += kFramesAtOnce) {
    const std::size_t rows = std::min(kFramesAtOnce, frames_with_sound - first);
    kernels_.multiply_columns(
        {.left = {&padded[first * kFrameSamples], rows, window_, kFrameSamples},
         .right = dft_basis_.data(),
         .columns = width,
         .scale = 1,
         .out = spectra.data(),
         .stride = width});
    for (std::size_t row = 0; row < rows; ++row) {
      float* power = &spectra[row * width];
      kernels_.scale(power, 1, power, width, power);
      kernels_.add(power, power + frequencies_, frequencies_, power);
      for (float& value : std::span(power, of_magnitudes ? frequencies_ : 0))
        value = std::sqrt(value);
      float* out = &frames[(first + row) * bins];
      for (const MelFilter& filter : filters_) {
        *out++ = std::inner_product(filter.weights.begin(), filter.weights.end(),
                                    power + filter.first, 0.0F);
      }
    }
  }
  switch (audio_.spectrum) {
    case Spectrum::kClamped:
      clamp_to_peak(frames);
      break;
    case Spectrum::kStandardised:
    case Spectrum::kLogarithms:
      for (float& value : frames) value = std::log(value + 0x1p-24F);
      if (audio_.spectrum == Spectrum::kStandardised) standardise(frames, bins);
      break;
    case Spectrum::kMagnitudes:
      for (float& value : frames) value = std::log(value + 1e-3F);
  }
  return frames;
}

}  // namespace sedum
