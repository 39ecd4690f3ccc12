#pragma once

#include <cstdint>

#include "base/bytes.h"

namespace sedum {

// XXH3, 64 bits, seed 0. Stored in files, so it can never change.
std::uint64_t checksum(Bytes bytes);

}  // namespace sedum
