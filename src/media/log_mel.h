// From samples to the frames that an encoder hears, as Transformers' feature extractors make them.
//
// The Fourier transform is one matrix product. That is some thirty times an FFT's arithmetic, but
// it runs on the kernels, at any size, for about a thirtieth of the smallest encoder's time.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "kernels/table.h"
#include "nn/audio_config.h"

namespace sedum {

class LogMel {
 public:
  LogMel(const AudioConfig& audio, const Kernels& kernels);

  // [frame][bin], for up to most_samples(). Less than a few frames is padded with silence.
  // A padded model's window is filled too, but with no more than `most_silence` samples.
  std::vector<float> of(std::span<const float> samples, std::size_t most_silence = SIZE_MAX) const;

 private:
  struct Band {
    std::size_t first = 0;
    std::vector<float> weights;
  };

  std::vector<float> framed(std::span<const float> samples, std::size_t frames) const;
  void add_bands(std::size_t fft_size);

  AudioConfig audio_;
  const Kernels& kernels_;
  std::size_t frequencies_;   // Rounded up for the kernel.
  std::vector<float> waves_;  // Windowed: [sample][the cosines, and then the sines].
  std::vector<Band> bands_;
};

}  // namespace sedum
