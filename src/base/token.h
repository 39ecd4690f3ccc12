#pragma once

#include <cstdint>

namespace sedum {

using Token = std::int32_t;

}  // namespace sedum
