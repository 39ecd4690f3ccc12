// A request in OpenAI's words, turned into the library's. What the two share passes through, and
// the library refuses any key that neither knows.
#pragma once

#include <string>
#include <vector>

#include "server/api_error.h"

namespace sedum::server {

enum class Endpoint { kChat, kText };

struct OpenAiRequest {
  Endpoint endpoint;
  std::string model;
  bool streams = false;
  bool streams_usage = false;
  bool echoes = false;
  std::size_t samples = 1;    // For each prompt.
  std::vector<Json> prompts;  // Of a text completion.
  Json shared;                // The rest of the library's request.

  std::size_t choices() const { return samples * std::max<std::size_t>(prompts.size(), 1); }
  std::string for_choice(std::size_t index) const;
};

// Throws an ApiError.
OpenAiRequest read_request(Endpoint endpoint, std::string_view body);

}  // namespace sedum::server
