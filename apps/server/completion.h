// One request for a completion, from its slot to its last byte.
#pragma once

#include <functional>
#include <optional>

#include "server/openai_response.h"
#include "server/slots.h"

namespace sedum::server {

class Completion {
 public:
  // Starts the first choice, so that a fault in the request is thrown before anything is sent.
  Completion(OpenAiRequest request, std::shared_ptr<const OpenModel> model, Slots::Lease slot,
             const Options& options, std::function<bool()> has_gone);

  // Null if the client has gone.
  Json whole();
  // As server-sent events, errors included. `write` says whether it could.
  void stream(const std::function<bool(std::string_view)>& write);

 private:
  Reply start(std::size_t choice);
  bool run(OpenAiResponse& response, const std::function<void()>& tick);

  OpenAiRequest request_;
  std::shared_ptr<const OpenModel> model_;
  Slots::Lease slot_;
  const Options& options_;
  std::function<bool()> has_gone_;
  Session& session_;
  std::optional<Reply> reply_;  // Last, so that the session is free before its slot is.
};

}  // namespace sedum::server
