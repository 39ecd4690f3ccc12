// From a row of floats to an integer encoding.
#pragma once

#include <cstdint>
#include <span>

#include "quant/tensor.h"

namespace sedum {

// Writes one row into `unit`, a tile or a row, at `lane`. The values are finite, rotated and of the
// padded width. They are left holding the error: what was wanted less what was stored.
void encode_row(Encoding encoding, std::span<float> values, std::uint8_t* unit, std::size_t lane);

}  // namespace sedum
