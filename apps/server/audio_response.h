// Runs one transcription, and answers in OpenAI's shapes.
#pragma once

#include "server/audio_request.h"
#include "server/slots.h"

namespace sedum::server {

void answer_audio(const AudioRequest& asked, const OpenModel& model, Slots::Lease slot,
                  const Options& options, const httplib::Request& request,
                  httplib::Response& response);

}  // namespace sedum::server
