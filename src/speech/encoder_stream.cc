#include "speech/encoder_stream.h"

namespace sedum::speech {
namespace {

// How far a frame's window reaches on either side of its centre, in samples and in whole frames.
constexpr std::size_t kReachSamples = 200;
constexpr std::size_t kReachFrames = 2;

}  // namespace

EncoderStream::EncoderStream(SpeechSession& session, std::size_t chunk_rows)
    : session_(&session),
      history_(session.model().spec().encoder()->history_floats),
      stream_{.history = history_, .chunk = std::min(chunk_rows, session.audio().longest_chunk)} {}

void EncoderStream::add(std::span<const float> samples) {
  samples_.insert(samples_.end(), samples.begin(), samples.end());
}

void EncoderStream::end() {
  samples_.resize(samples_.size() + stream_.chunk * session_->audio().row_samples());
}

Result<std::span<float>> EncoderStream::next_rows() {
  const AudioConfig& audio = session_->audio();
  // A row ends with the frame whose centre is at that row's time.
  const std::uint64_t arrived = first_frame_ * kFrameSamples + samples_.size();
  const std::uint64_t ready = (arrived + audio.row_samples() - kReachSamples) / audio.row_samples();
  std::size_t rows = std::min(saturated_size(ready - stream_.position), audio.most_rows / 2);
  rows -= rows % stream_.chunk;
  if (rows == 0) return std::span<float>();

  const std::size_t end_frame = saturated_size(
      (std::uint64_t{stream_.position} + rows - 1) * audio.frames_in_row + 1 - first_frame_);
  const std::size_t needed = (end_frame + kReachFrames) * kFrameSamples;
  std::vector<float> frames =
      session_->mel().of(std::span(samples_).first(std::min(needed, samples_.size())));
  frames.resize(end_frame * audio.bins);
  if (stream_.position == 0) frames.insert(frames.begin(), audio.leading_frames() * audio.bins, 0);
  SEDUM_ASSIGN(
      const std::span<float> encoded,
      session_->encode(std::span(frames).last(rows * audio.frames_in_row * audio.bins), stream_));

  stream_.position += rows;
  const std::size_t done = end_frame - std::min(end_frame, kReachFrames);
  samples_.erase(samples_.begin(),
                 samples_.begin() + static_cast<std::ptrdiff_t>(done * kFrameSamples));
  first_frame_ += done;
  return encoded;
}

}  // namespace sedum::speech
