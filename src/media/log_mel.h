// The log-mel spectrogram that a speech encoder takes, as Transformers' feature extractors for
// Whisper, Parakeet and Gemma 4 compute it.
//
// Every 10 ms, a Hann window of 16 kHz sound is Fourier transformed. Triangular filters sum
// its spectrum into mel bins, whose logarithms are then normalised in the model's own way.
//
// The transform is one matrix product with a table of sines and cosines. That is some thirty times
// an FFT's arithmetic, but it runs on the existing kernels, at any size, for about a thirtieth of
// the smallest encoder's time.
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

  // Returns [frame][bin], for up to most_samples(). Very short input is padded with silence. For a
  // model with a fixed window, such as Whisper, the window is filled too, but with no more than
  // `most_silence` samples.
  std::vector<float> of(std::span<const float> samples, std::size_t most_silence = SIZE_MAX) const;
  // How many frames those are, for a chat model's tower.
  static std::size_t frames_for_tower(std::size_t samples) {
    return samples == 0 ? 0 : (samples - 1) / kFrameSamples;
  }

 private:
  struct MelFilter {
    std::size_t first = 0;
    std::vector<float> weights;
  };

  std::vector<float> pad_for_frames(std::span<const float> samples, std::size_t frames) const;
  void add_filters(std::size_t fft_size);

  AudioConfig audio_;
  const Kernels& kernels_;
  std::size_t window_;            // In samples.
  std::size_t frequencies_;       // Rounded up for the kernel.
  std::vector<float> dft_basis_;  // Windowed: [sample][the cosines, and then the sines].
  std::vector<MelFilter> filters_;
};

}  // namespace sedum
