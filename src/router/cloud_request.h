// The library's request, turned into one for an OpenAI-compatible endpoint.
#pragma once

#include <set>
#include <string>

#include "router/redaction.h"

namespace sedum::router {

// False if the request asks for something that has no place in OpenAI's API.
bool suits_cloud(const Json& request);

struct CloudRequest {
  // The request suits the cloud, and its options and tools have been checked.
  static Result<CloudRequest> from(const Json& request, const std::string& model, bool redacts);

  // With a limit on the reply, unless that is zero.
  std::string body(std::size_t max_tokens) const;

  std::string body_without_limit;
  std::size_t max_tokens = 0;     // As asked, or zero.
  std::size_t prompt_tokens = 0;  // A generous guess.
  std::set<std::string> tool_names;
  Redaction redaction;
};

}  // namespace sedum::router
