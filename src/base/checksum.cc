#include "base/checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace sedum {

std::uint64_t checksum(Bytes bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace sedum
