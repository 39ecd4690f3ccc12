// Turns a conversation into a prompt: renders it, drops its oldest turns if it must and may, and
// finds the places in it that a later request is likely to branch from.
//
// Templates differ in where they put things, and some rewrite earlier turns. So lengths and places
// are found by rendering, and never by adding up messages. An ordinary request is rendered once.
// Finding where its system prompt ends takes a rendering of that alone, truncation usually takes
// one or two more, and a model whose state cannot be rewound takes two for its branch points.
#pragma once

#include "chat/prepared_request.h"

namespace sedum {

// Also compiles the rules, since the syntax of calls depends on the template.
Status prepare_conversation(const ChatRequest& request, const Model& model,
                            const PrepareOptions& options, PreparedRequest& prepared);

}  // namespace sedum
