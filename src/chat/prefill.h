#pragma once

#include "chat/prepared_request.h"
#include "runtime/session.h"

namespace sedum {

struct PrefillOutput {
  std::span<float> logits;
  HiddenStates hidden;
  std::size_t& cached;  // How many tokens did not have to be computed.
};

// Brings the session to the end of the prompt, computing only what nothing has computed yet, and
// leaves snapshots on the way.
Status prefill(Session& session, const PreparedRequest& request, const PrefillOutput& out,
               const std::atomic<bool>* cancelled);

}  // namespace sedum
