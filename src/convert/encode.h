// From rows of floats to an integer encoding, a tile's worth at a time.
#pragma once

#include <cstdint>
#include <span>

#include "convert/feedback.h"
#include "kernels/table.h"
#include "quant/tensor.h"

namespace sedum {

// Encodes up to kTileRows rows into `out`: one tile, or that many rows. The values are finite and
// rotated, laid out as [padded width][kTileRows]. They are left holding what was wanted less what
// was stored.
void encode_rows(const Kernels& kernels, Encoding encoding, const Feedback& feedback,
                 std::span<float> values, std::size_t rows, std::uint8_t* out);

}  // namespace sedum
