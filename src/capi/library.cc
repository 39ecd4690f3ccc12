// The shared library's own unit: it holds the C ABI's numbers to those that the engine uses.
#include "sedum/sedum.h"

#include "base/result.h"
#include "base/token.h"

namespace sedum {

static_assert(static_cast<int>(ErrorKind::kInvalidArgument) == SEDUM_ERROR_INVALID_ARGUMENT);
static_assert(static_cast<int>(ErrorKind::kInternal) == SEDUM_ERROR_INTERNAL);
static_assert(std::is_same_v<Token, sedum_token>);

}  // namespace sedum
