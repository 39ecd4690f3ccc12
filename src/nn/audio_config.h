// What a speech model's encoder takes: log-mel frames, a hundred to the second.
#pragma once

#include <cstddef>

#include "graph/graph.h"

namespace sedum {

inline constexpr std::size_t kSampleRate = 16000;
inline constexpr std::size_t kFrameSamples = 160;
// What a transcription sets aside for an utterance in its several forms, from samples to logits,
// for an ordinary file's decoder or the live sound that waits, and for the first hours of the
// transcript.
inline constexpr std::size_t kTranscriptionBytes = 14 << 20;

enum class Spectrum {
  kClamped,       // Whisper's: base ten, held within 80 dB of its peak.
  kStandardised,  // NeMo's: pre-emphasised, with each bin at a mean of zero and a deviation of one.
  kMagnitudes,    // Gemma's: of magnitudes and not powers, in 20 ms windows, with no normalising.
};

// How the encoder's rows become text.
enum class SpeechDecoding {
  kCtc,      // The encoder gives logits for each row.
  kWhisper,  // A decoder attends to the encoder's rows, and is prompted with Whisper's tokens.
  kChat,     // The rows stand for tokens in a chat model's prompt.
};

struct AudioConfig {
  SpeechDecoding decoding;
  Spectrum spectrum;
  std::size_t bins;
  std::size_t frames_in_row;  // Of the encoder's output.
  std::size_t most_rows;
  bool is_padded = false;  // It must be given all those rows, with silence after the speech.

  // What a tower takes for this many frames.
  Grid grid_for(std::size_t frames) const { return {round_up(frames, frames_in_row), 1}; }
  std::size_t row_samples() const { return frames_in_row * kFrameSamples; }
  std::size_t most_samples() const { return most_rows * row_samples(); }
};

}  // namespace sedum
