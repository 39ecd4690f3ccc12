// The settings of a live transcription, in the shape of OpenAI's transcription session.
#pragma once

#include <string>
#include <vector>

#include "common/json.h"

namespace sedum::server {

class RealtimeSettings {
 public:
  explicit RealtimeSettings(const std::string& model);

  // These settings, with those of a `session.update`. It throws an ApiError.
  RealtimeSettings updated(const Json& session) const;

  const Json& json() const { return session_; }
  std::string model() const;
  std::size_t rate() const;
  // If not, an item ends only when the client commits it.
  bool detects_turns() const { return !input()["turn_detection"].is_null(); }
  bool is_private() const { return session_["private"] == true; }
  bool wants_partials() const;
  // The library's.
  Json request() const;

  // The samples of an `input_audio_buffer.append`. One may be split between two of those, and
  // `carried` holds its first byte meanwhile.
  std::vector<float> decode(std::string_view base64, std::string& carried) const;

 private:
  const Json& input() const { return session_["audio"]["input"]; }

  Json session_;
};

}  // namespace sedum::server
