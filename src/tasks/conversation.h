// Turning a conversation into a request's prompt: fitting it to the context, and finding the places
// in it that a later request is likely to branch from.
#pragma once

#include "tasks/request.h"

namespace sedum {

// `variables` are the request's own for the chat template, or null.
Status render_conversation(const Json& messages, const Json& variables, const Model& model,
                           std::size_t context, Request& request);

}  // namespace sedum
