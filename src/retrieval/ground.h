// Turns a chat request into one that is answered from an index. Only its last question changes,
// and not its system message, so that what a session has computed of earlier turns still holds.
// The app gets its request back with every other key as it was, so this edits the JSON itself.
#pragma once

#include "retrieval/index.h"

namespace sedum::retrieval {

// {request, sources}, as sedum_index_ground gives them.
Result<Json> ground(Index& index, std::string_view request, const SearchOptions& options);

}  // namespace sedum::retrieval
