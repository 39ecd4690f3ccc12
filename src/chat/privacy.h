// Whether a request must stay on the device. The mark belongs to a message, so that it travels with
// the conversation: a mark on one request alone would be gone on the next turn.
#pragma once

#include "base/json.h"
#include "runtime/private_replies.h"

namespace sedum {

// True if the request or any of its messages has `"private": true`, or if it holds one of the
// `earlier` replies. A mark that is neither true, false nor null is an error, and never a "no".
Result<bool> is_private(const Json& request, const PrivateReplies& earlier);

// Takes the marks off, since a template may print every key of a message.
void remove_private_marks(Json& messages);

// `done` is the data of a reply's last event.
void remember_private_reply(const Json& done, std::string_view cache_key, PrivateReplies& replies);

}  // namespace sedum
