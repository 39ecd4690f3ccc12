// A second look at a tool call: the model is asked, in a further turn, whether the call does what
// was asked. The prompt and the call are in the KV cache, so this is one step of a few tokens.
//
// Small models answer such a question badly, but their hidden states at it say more than their
// words, so those are kept too.
#pragma once

#include "chat/evidence.h"
#include "runtime/session.h"

namespace sedum {

// `unfed` is the rest of the reply. The session is left with the tokens that it had. There is no
// check if the context has no room for one, or the model's template takes no further turn.
Status check_call(Session& session, std::span<const Token> unfed, std::span<float> logits,
                  const std::atomic<bool>* cancelled, Evidence& evidence);

}  // namespace sedum
