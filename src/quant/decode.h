// What stored bytes mean: the scalar definition of every encoding.
#pragma once

#include <cstddef>
#include <span>

#include "quant/tensor.h"

namespace sedum {

// `lane` is the row's place in the tile.
int sub_scale_in_tile(const IntegerFormat& format, const std::uint8_t* tile, std::size_t lane,
                      std::size_t group);

// The orthonormal Walsh-Hadamard transform of each block, in place. It is its own inverse.
void hadamard(std::span<float> values, std::size_t block);

// A row as stored: for rotated encodings of the padded width, and without the residual.
void decode_row(const Tensor& tensor, std::size_t row, float* out);
// The same for a rotated tensor, with any second plane added.
void decode_planes(const Tensor& tensor, std::size_t row, float* out);

// A row of the weight that the tensor stands for. `out` has room for the padded width.
void restore_row(const Tensor& tensor, std::size_t row, float* out);

}  // namespace sedum
