#pragma once

#include "runtime/session.h"
#include "tasks/request.h"

namespace sedum {

// Brings the session to the end of the prompt, computing only what nothing has computed yet, and
// leaves snapshots on the way. `cached` gets how many tokens that spared.
Status prefill(Session& session, const Request& request, std::span<float> logits,
               const std::atomic<bool>* cancelled, std::size_t& cached);

}  // namespace sedum
