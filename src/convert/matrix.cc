#include "convert/matrix.h"

#include <algorithm>

#include "quant/decode.h"

namespace sedum {

Matrix Matrix::copy_of(const FloatRows& source) {
  Matrix copy{source.rows, source.columns};
  for (std::size_t row = 0; row < source.rows; ++row)
    std::copy_n(source.values + row * source.stride, source.columns, copy.row(row));
  return copy;
}

void add_scaled(const float* values, float weight, std::size_t size, float* sum) {
  for (std::size_t index = 0; index < size; ++index) sum[index] += weight * values[index];
}

Matrix transposed(const Matrix& matrix) {
  Matrix result{matrix.columns, matrix.rows};
  for (std::size_t start = 0; start < matrix.rows; start += kTileRows) {
    for (std::size_t column = 0; column < matrix.columns; ++column) {
      for (std::size_t row = start; row < std::min(start + kTileRows, matrix.rows); ++row) {
        result.row(column)[row] = matrix.row(row)[column];
      }
    }
  }
  return result;
}

Matrix gathered_rows(const Matrix& matrix, std::span<const std::size_t> rows) {
  Matrix result{rows.size(), matrix.columns};
  for (std::size_t index = 0; index < rows.size(); ++index)
    std::copy_n(matrix.row(rows[index]), matrix.columns, result.row(index));
  return result;
}

Matrix decoded_rows(const Tensor& weight, std::size_t first, std::size_t count, ThreadPool& pool) {
  Matrix result{count, weight.columns};
  pool.for_each(count, [&](std::size_t row, std::size_t /*worker*/) {
    decode_row(weight, first + row, result.row(row));
  });
  return result;
}

Matrix product(const Kernels& kernels, ThreadPool& pool, const Matrix& left, const Matrix& right) {
  Matrix result{left.rows, right.rows};
  pool.for_each(divide_up(right.rows, kPanelRows), [&](std::size_t panel, std::size_t /*worker*/) {
    const std::size_t start = panel * kPanelRows;
    kernels.multiply_f32({.weights = reinterpret_cast<const std::uint8_t*>(right.row(start)),
                          .outputs = std::min(kPanelRows, right.rows - start),
                          .out = result.row(0) + start,
                          .stride = result.columns},
                         left.view());
  });
  return result;
}

Matrix apply_weight(const Matrix& inputs, const Tensor& weight, const Quantiser& tools) {
  Matrix result{inputs.rows, weight.rows};
  for (std::size_t first = 0; first < weight.rows; first += kDecodedRows) {
    const std::size_t count = std::min(kDecodedRows, weight.rows - first);
    const Matrix part =
        product(tools.kernels, tools.pool, inputs, decoded_rows(weight, first, count, tools.pool));
    for (std::size_t row = 0; row < inputs.rows; ++row)
      std::copy_n(part.row(row), count, result.row(row) + first);
  }
  return result;
}

// Decoded rows are cut into strips of columns, each of which then fits the first-level cache.
void apply_transposed(const Matrix& gradient, const Tensor& weight, const Quantiser& tools,
                      Matrix& sums) {
  constexpr std::size_t kStrip = 64;
  const std::size_t strips = divide_up(weight.columns, kStrip);
  Matrix decoded{strips * kDecodedRows, kStrip};
  std::vector scratch(tools.pool.size(),
                      std::vector<float>(std::max(strips, gradient.rows) * kStrip));
  for (std::size_t first = 0; first < weight.rows; first += kDecodedRows) {
    const std::size_t count = std::min(kDecodedRows, weight.rows - first);
    tools.pool.for_each(count, [&](std::size_t row, std::size_t worker) {
      float* values = scratch[worker].data();
      decode_row(weight, first + row, values);
      std::fill(values + weight.columns, values + strips * kStrip, 0.0F);
      for (std::size_t strip = 0; strip < strips; ++strip)
        std::copy_n(values + strip * kStrip, kStrip, decoded.row(strip * kDecodedRows + row));
    });
    tools.pool.for_each(strips, [&](std::size_t strip, std::size_t worker) {
      float* part = scratch[worker].data();
      tools.kernels.multiply_columns(
          {.left = {gradient.row(0) + first, gradient.rows, count, gradient.columns},
           .right = decoded.row(strip * kDecodedRows),
           .columns = kStrip,
           .scale = 1,
           .out = part,
           .stride = kStrip});
      const std::size_t width = std::min(kStrip, weight.columns - strip * kStrip);
      for (std::size_t row = 0; row < gradient.rows; ++row) {
        float* sum = sums.row(row) + strip * kStrip;
        tools.kernels.add(sum, part + row * kStrip, width, sum);
      }
    });
  }
}

}  // namespace sedum
