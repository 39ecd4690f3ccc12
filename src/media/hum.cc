#include "media/hum.h"

#include <algorithm>
#include <complex>
#include <numbers>
#include <vector>

#include "nn/audio_config.h"

namespace sedum {
namespace {

constexpr std::size_t kHighestHum = 1000;            // In hertz.
constexpr std::size_t kHumBlock = kSampleRate / 10;  // Whole cycles of every harmonic.
constexpr std::size_t kSteadyBlocks = 11;
constexpr float kSteadyShare = 0.5F;  // Of the power at that frequency.

void remove_tone(std::span<float> samples, std::size_t hertz) {
  std::vector<std::complex<float>> wave(kHumBlock);
  for (std::size_t index = 0; index < kHumBlock; ++index) {
    const float cycles = static_cast<float>(hertz * index % kSampleRate) / kSampleRate;
    wave[index] = std::polar(1.0F, 2 * std::numbers::pi_v<float> * cycles);
  }
  std::vector<std::complex<float>> amplitudes(samples.size() / kHumBlock);
  for (std::size_t block = 0; block < amplitudes.size(); ++block) {
    std::complex<float> sum;
    for (std::size_t index = 0; index < kHumBlock; ++index)
      sum += samples[block * kHumBlock + index] * wave[index];
    amplitudes[block] = sum * (2.0F / kHumBlock);
  }

  for (std::size_t block = 0; block * kHumBlock < samples.size(); ++block) {
    const std::size_t first =
        std::min(block - std::min(block, kSteadyBlocks / 2), amplitudes.size() - kSteadyBlocks);
    std::complex<float> mean;
    float power = 0;
    for (const std::complex<float> amplitude :
         std::span(amplitudes).subspan(first, kSteadyBlocks)) {
      mean += amplitude / float{kSteadyBlocks};
      power += std::norm(amplitude) / kSteadyBlocks;
    }
    if (std::norm(mean) <= kSteadyShare * power) continue;
    const std::span rest = samples.subspan(block * kHumBlock);
    for (std::size_t index = 0; index < std::min(kHumBlock, rest.size()); ++index)
      rest[index] -= mean.real() * wave[index].real() + mean.imag() * wave[index].imag();
  }
}

}  // namespace

void remove_hum(std::span<float> samples) {
  if (samples.size() < kSteadyBlocks * kHumBlock) return;
  for (std::size_t hertz = 50; hertz <= kHighestHum; hertz += 10) {
    if (hertz % 50 == 0 || hertz % 60 == 0) remove_tone(samples, hertz);
  }
}

}  // namespace sedum
