// Small dense matrices of floats, and their products with each other and with a checkpoint's
// weights. No result depends on the number of threads, so that files are reproducible.
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "base/dot.h"
#include "convert/quantiser.h"

namespace sedum {

struct Matrix {
  std::size_t rows = 0;
  std::size_t columns = 0;
  std::vector<float> values = std::vector<float>(rows * columns);

  static Matrix copy_of(const FloatRows& source);

  float* row(std::size_t index) { return &values[index * columns]; }
  const float* row(std::size_t index) const { return &values[index * columns]; }
  FloatRows view() const { return {values.data(), rows, columns, columns}; }
};

// sum += weight x values
void add_scaled(const float* values, float weight, std::size_t size, float* sum);

Matrix transposed(const Matrix& matrix);
Matrix gathered_rows(const Matrix& matrix, std::span<const std::size_t> rows);
// The weight's rows from `first` on, which must be unquantised or in GGUF's blocks.
Matrix decoded_rows(const Tensor& weight, std::size_t first, std::size_t count, ThreadPool& pool);

// left x right'
Matrix product(const Kernels& kernels, ThreadPool& pool, const Matrix& left, const Matrix& right);

// The next two decode this many rows of the weight at a time.
inline constexpr std::size_t kDecodedRows = 128;
// inputs x weight', as a linear layer computes it.
Matrix apply_weight(const Matrix& inputs, const Tensor& weight, const Quantiser& tools);
// sums += gradient x weight, which is the gradient of that layer's inputs.
void apply_transposed(const Matrix& gradient, const Tensor& weight, const Quantiser& tools,
                      Matrix& sums);

}  // namespace sedum
