// /v1/audio/transcriptions and /v1/audio/translations, whose requests are multipart forms.
#pragma once

#include <httplib.h>

#include <optional>

#include "server/request_body.h"
#include "server/slots.h"

namespace sedum::server {

inline constexpr std::size_t kMaxAudioBodyBytes = 101 << 20;  // A file of 100 MiB, and its fields.

struct AudioRequest {
  void open_recording();

  MemoryReservation memory;
  TemporaryFile file;
  std::optional<Recording> recording;
  std::string model;
  std::string format = "json";
  bool streams = false;
  bool wants_words = false;
  Json keys = Json::object();  // The library's request.
};

// The file goes to an unnamed temporary one, so that uploads that wait their turn take no memory.
AudioRequest receive_audio(const httplib::ContentReader& read);

// Replaces the `route` that a client asked for with the one that the server's own allows.
void settle_route(Json& keys, const Options& options);

// Runs the transcription, and answers in OpenAI's shapes.
void answer_audio(const AudioRequest& asked, const OpenModel& model, Slots::Lease slot,
                  const Options& options, const httplib::Request& request,
                  httplib::Response& response);

}  // namespace sedum::server
