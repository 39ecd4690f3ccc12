// Live sound on its way through a cache-aware encoder, which computes each frame once.
//
// It waits for a chunk of rows, and encodes them with what it has kept of the last few seconds. The
// rows equal those that the whole sound would give in one step, with chunks of that size.
#pragma once

#include "speech/speech_session.h"

namespace sedum::speech {

class EncoderStream {
 public:
  // The session must outlive it.
  EncoderStream(SpeechSession& session, std::size_t chunk_rows);
  EncoderStream(const EncoderStream&) = delete;
  EncoderStream& operator=(const EncoderStream&) = delete;

  void add(std::span<const float> samples);
  // Adds enough silence to complete the chunk that the sound ends in.
  void end();
  // The next whole chunks, which last until the session encodes again. Empty if there are none.
  Result<std::span<float>> next_rows();

 private:
  SpeechSession* session_;
  std::vector<float> history_;
  Stream stream_;
  std::vector<float> samples_;     // Those that later frames will need,
  std::uint64_t first_frame_ = 0;  // which start at the centre of this one.
};

}  // namespace sedum::speech
