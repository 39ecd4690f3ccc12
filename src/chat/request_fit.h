// Whether a request fits its session's context and the memory ceiling. It is judged once and whole,
// before anything is computed, so that a refusal can name a ceiling that serves every stage of it.
#pragma once

#include "chat/request.h"
#include "runtime/session.h"

namespace sedum {

// Fails with kContextFull or kOutOfMemory. The caller holds the session's lease.
Status check_request_fits(Session& session, const Request& request);

// What a new session would need, beyond all that is counted now, for the prompt and a short reply.
std::size_t bytes_to_answer(const Executor& executor, const Request& request);

}  // namespace sedum
