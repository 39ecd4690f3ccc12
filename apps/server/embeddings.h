// /v1/embeddings, in OpenAI's shapes. Faults are thrown as ApiErrors.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "server/resources.h"

namespace sedum::server {

struct EmbeddingRequest {
  std::string model;
  std::vector<std::string> texts;
  EmbedOptions options;
  bool wants_base64 = false;
};

EmbeddingRequest read_embedding_request(Json body);

// Gives the response's JSON. It stops between batches once the client has gone.
ReservedText answer_embeddings(const EmbeddingRequest& asked, const OpenModel& model,
                               const std::function<bool()>& is_abandoned);

}  // namespace sedum::server
