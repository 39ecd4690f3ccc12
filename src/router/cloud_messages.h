// A conversation as it may be sent. It is rebuilt from the parts that are known to be safe, so that
// a key or a kind of part that is new to Sedum stays behind.
#pragma once

#include "platform/reservation.h"
#include "text/chat_messages.h"

namespace sedum::router {

// A template may take any role and any call, but a cloud does not. Fails with kInvalidArgument.
Status check_messages(std::span<const Message> messages);

// Of a picture, it keeps only the pixels, and `room` grows to hold them. It fails if there is a
// file that cannot be cleaned. The arguments of calls are objects, so that redaction can see their
// keys, and no placeholder can break them.
Result<Json> messages_for_cloud(std::span<const Message> messages, Reservation& room);
// Makes those arguments text again.
void write_arguments(Json& messages);

void add_instruction(Json& messages, const std::string& instruction);
// Gives the first call of each turn the signature that Google documents for another model's calls.
void sign_calls(Json& messages);

}  // namespace sedum::router
