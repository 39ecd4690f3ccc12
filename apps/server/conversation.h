// Whose conversation a request belongs to, and whether it goes on from an earlier request.
//
// Reuse shows in `cached_tokens` and in timings, so a client that shared a cache with another could
// confirm a guess at its prompt. Everything that identifies a client therefore goes into the key.
#pragma once

#include <string>
#include <vector>

#include "server/private_history.h"

namespace sedum::server {

// Hexadecimal digits that nobody could guess.
std::string random_id();

// What the server knows of a request's sender, besides its body.
struct Sender {
  const std::string& bearer_token;
  const PrivateHistory& private_history;
};

struct Conversation {
  // How many parts it shares with `earlier`, if it is that conversation's next turn, or an edit or
  // a repeat of its last. Otherwise zero.
  std::size_t continues(const Conversation& earlier) const;

  std::string cache_key;
  bool is_private = false;
  // It is private but names no user, so no later request can be known to be the same client's.
  bool is_single_use = false;
  std::vector<std::size_t> parts;  // A hash of each message, or of each piece of a raw prompt.
  std::size_t system_parts = 0;    // The first parts, which any conversation may have too.
};

// Takes the keys that identify the client out of the body, whose messages have been checked. If
// those hold a private reply, it marks the body as private.
Conversation take_conversation(Json& body, const std::vector<Json>& prompts, const Sender& sender);

}  // namespace sedum::server
