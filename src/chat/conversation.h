// Turning a conversation into a request's prompt: fitting it to the context, and finding the places
// in it that a later request is likely to branch from.
#pragma once

#include "chat/request.h"

namespace sedum {

// Parts of a request, of which all but the messages may be null. The tools have been checked.
struct Conversation {
  Json& messages;         // Their images' URLs get replaced.
  const Json& variables;  // For the chat template.
  const Json& tools;
  const Json& tool_choice;
  const Json& response_format;
};

// Also gives the request its rules for calls, whose syntax depends on the template.
Status render_conversation(const Conversation& conversation, const Model& model,
                           std::size_t context, Request& request);

}  // namespace sedum
