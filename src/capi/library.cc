// The shared library's own unit: it holds the C ABI's numbers to those that the engine uses.
#include "chat/reply.h"
#include "sedum/sedum.h"

namespace sedum {

static_assert(static_cast<int>(ErrorKind::kInvalidArgument) == SEDUM_ERROR_INVALID_ARGUMENT);
static_assert(static_cast<int>(ErrorKind::kInternal) == SEDUM_ERROR_INTERNAL);
static_assert(static_cast<int>(Event::Kind::kDone) == SEDUM_EVENT_DONE);
static_assert(static_cast<int>(Event::Kind::kLogprobs) == SEDUM_EVENT_LOGPROBS);
static_assert(std::is_same_v<Token, sedum_token>);

}  // namespace sedum
