#pragma once

#include "runtime/model.h"

namespace sedum {

// All that one transcription adds to an open speech model. The state is the encoder's output and
// the longest text of an utterance. The buffers hold an utterance in its several forms, an ordinary
// file's decoder or the live sound that waits, and the first hours of the transcript.
inline std::size_t transcription_bytes(const Model& model) {
  return kTranscriptionBytes + model.state_bytes(model.spec().context_length);
}

}  // namespace sedum
