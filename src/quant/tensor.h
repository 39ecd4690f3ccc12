// A view of one weight, in whatever encoding it was stored. Quantisation belongs to the weight:
// graphs and families never see it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "base/result.h"
#include "quant/encoding.h"

namespace sedum {

// The int32 sums of the kernels are exact up to this width.
inline constexpr std::size_t kMaxColumns = std::size_t{1} << 17;
inline constexpr std::size_t kMaxRows = std::size_t{1} << 24;

// A weight that is worked out a row at a time, so that it never takes memory. Any thread may ask.
class RowSource {
 public:
  virtual ~RowSource() = default;
  virtual void write_row(std::size_t row, float* out) const = 0;
};

// With H the Hadamard transform and d the smoothing scales, Sedum's own formats hold H(W / d) for
// each row W, and are multiplied by H(d * x). The product is the same, but both sides have fewer
// outliers.
struct Tensor {
  Encoding encoding = Encoding::kF32;
  std::size_t rows = 0;
  std::size_t columns = 0;
  const std::uint8_t* data = nullptr;
  std::size_t hadamard_block = 0;          // Zero for any other encoding.
  const float* smoothing = nullptr;        // d, of the padded width; null for any other encoding.
  const std::uint8_t* residual = nullptr;  // What `data` left over, as kInt4Rows; optional.
  const RowSource* computed = nullptr;
  std::size_t first_computed_row = 0;

  std::size_t bytes() const { return encoded_bytes(encoding, rows, columns); }
  // For vectors, which are always aligned f32.
  const float* floats() const { return reinterpret_cast<const float*>(data); }
  // One of `count` matrices that are stacked in it, each a whole number of tiles or rows.
  Tensor of_stack(std::size_t index, std::size_t count) const {
    Tensor part = *this;
    part.rows = rows / count;
    part.data += index * part.bytes();
    part.first_computed_row += index * part.rows;
    return part;
  }
  Tensor residual_plane() const {
    return {Encoding::kInt4Rows, rows, columns, residual, hadamard_block, smoothing};
  }
};

inline bool take_input_alike(const Tensor& a, const Tensor& b) {
  return activation_format(a.encoding) == activation_format(b.encoding) &&
         a.smoothing == b.smoothing && a.hadamard_block == b.hadamard_block;
}

// Tensors by name: a model file, or a checkpoint that is being converted.
class TensorSource {
 public:
  virtual ~TensorSource() = default;
  // Fails with kNotFound if there is none. A vector has one row.
  virtual Result<Tensor> tensor(std::string_view name) const = 0;
};

}  // namespace sedum
