#pragma once

#include <vector>

#include "quant/decode.h"

namespace sedum {

// Decodes the first row and the last, so that the sanitizer sees a range that was wrongly accepted.
inline void read_ends(const Tensor& tensor) {
  std::vector<float> row(padded_width(tensor.columns));
  restore_row(tensor, 0, row.data());
  restore_row(tensor, tensor.rows - 1, row.data());
}

}  // namespace sedum
