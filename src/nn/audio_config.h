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
  kLogarithms,    // The same before it is standardised, so that a frame needs no later sound.
  kMagnitudes,    // Gemma's: of magnitudes and not powers, in 20 ms windows, with no normalising.
};

// How the encoder's rows become text.
enum class SpeechDecoding {
  kCtc,         // The encoder gives logits for each row.
  kTransducer,  // A small network gives them, from a row and the tokens so far.
  kWhisper,     // A decoder attends to the encoder's rows, and is prompted with Whisper's tokens.
  kChat,        // The rows stand for tokens in a chat model's prompt.
};

// An RNN-T, or a token-and-duration transducer (TDT).
struct TransducerConfig {
  std::size_t blank = 0;
  std::size_t most_tokens_at_row = 0;
  // In rows. A TDT has a logit for each of these, after those of its tokens.
  std::vector<std::size_t> durations;
};

struct AudioConfig {
  SpeechDecoding decoding;
  Spectrum spectrum;
  std::size_t bins;
  std::size_t frames_in_row;  // Of the encoder's output.
  std::size_t most_rows;
  bool is_padded = false;  // It must be given all those rows, with silence after the speech.
  // If the encoder can take a stream: the most rows that its attention looks at together.
  std::size_t longest_chunk = 0;
  TransducerConfig transducer;

  bool streams() const { return longest_chunk > 0; }
  // A stream's first row has just one frame, which comes after this much padding.
  std::size_t leading_frames() const { return streams() ? frames_in_row - 1 : 0; }
  // What a tower takes for this many frames.
  Grid grid_for(std::size_t frames) const { return {round_up(frames, frames_in_row), 1}; }
  std::size_t row_samples() const { return frames_in_row * kFrameSamples; }
  std::size_t most_samples() const { return most_rows * row_samples(); }
};

}  // namespace sedum
