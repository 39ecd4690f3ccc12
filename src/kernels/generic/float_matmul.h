// f32, f16 or bf16 weights times f32 activations, for calibration, evaluation and unquantised
// models. Weights are read row by row, as a checkpoint stores them, so the converter can run a
// mapped checkpoint without a copy.
//
// A register tile is 4 outputs by 3 or 6 rows. Each accumulator runs along the columns of one dot
// product and ends with a horizontal sum. The order of that sum is the same in any tile, so
// batching changes no bit, but it depends on the vector width, so kernel sets differ in their last
// bits.
#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/table.h"

namespace sedum {

enum class FloatKind { kF32, kF16, kBf16 };

template <typename Isa, FloatKind Kind>
struct FloatMatmul {
  using V = Vectors<Isa>;
  using Floats = typename V::Floats;
  static constexpr std::size_t kWeightBytes = Kind == FloatKind::kF32 ? 4 : 2;
  static constexpr std::size_t kOutputs = 4;
  static constexpr std::size_t kRows = V::kRegisters == 32 ? 6 : 3;

  static SEDUM_INLINE Floats load_weights(const std::uint8_t* from, std::size_t count) {
    std::uint8_t padded[V::kLanes * kWeightBytes] = {};
    if (count < V::kLanes) {
      __builtin_memcpy(padded, from, count * kWeightBytes);
      from = padded;
    }
    if constexpr (Kind == FloatKind::kF16) return V::load_f16(from);
    if constexpr (Kind == FloatKind::kBf16) return V::load_bf16(from);
    if constexpr (Kind == FloatKind::kF32) return V::load(from);
  }

  template <std::size_t Rows>
  static SEDUM_INLINE void accumulate(const std::uint8_t* const (&weights)[kOutputs],
                                      const float* inputs, std::size_t stride, std::size_t column,
                                      std::size_t count, Floats (&sums)[kOutputs][Rows]) {
    Floats values[Rows];
    SEDUM_UNROLL
    for (std::size_t row = 0; row < Rows; ++row) {
      values[row] = V::load(inputs + row * stride + column, count);
    }
    SEDUM_UNROLL
    for (std::size_t output = 0; output < kOutputs; ++output) {
      const Floats weight = load_weights(weights[output] + column * kWeightBytes, count);
      SEDUM_UNROLL
      for (std::size_t row = 0; row < Rows; ++row) {
        // The scalar set avoids fma, which is a slow library call on the baseline x86.
        sums[output][row] = V::kLanes == 1 ? weight * values[row] + sums[output][row]
                                           : V::fma(weight, values[row], sums[output][row]);
      }
    }
  }

  template <std::size_t Rows>
  static void multiply_tile(const Product& product, const FloatRows& input, std::size_t first_row,
                            std::size_t first_output) {
    // A partial tile repeats the last output, so that it reads nothing out of bounds.
    const std::uint8_t* weights[kOutputs];
    for (std::size_t output = 0; output < kOutputs; ++output) {
      weights[output] = product.weights + min_size(first_output + output, product.outputs - 1) *
                                              input.columns * kWeightBytes;
    }
    const float* inputs = input.values + first_row * input.stride;
    Floats sums[kOutputs][Rows] = {};
    std::size_t column = 0;
    // The next tile's four rows of weights are contiguous, so they are prefetched as one stream.
    constexpr std::size_t kStep = kOutputs * V::kLanes * kWeightBytes;
    const std::uint8_t* next_weights =
        weights[0] + kOutputs * input.columns * kWeightBytes + kPrefetchDistance / 2;
    for (; column + V::kLanes <= input.columns; column += V::kLanes, next_weights += kStep) {
      SEDUM_UNROLL
      for (std::size_t line = 0; line < kStep; line += kLineBytes) {
        if (first_row == 0) __builtin_prefetch(next_weights + line, 0, 2);
      }
      accumulate(weights, inputs, input.stride, column, V::kLanes, sums);
    }
    if (column < input.columns) {
      accumulate(weights, inputs, input.stride, column, input.columns - column, sums);
    }

    SEDUM_UNROLL
    for (std::size_t output = 0; output < kOutputs; ++output) {
      if (first_output + output >= product.outputs) break;
      SEDUM_UNROLL
      for (std::size_t row = 0; row < Rows; ++row) {
        const std::size_t index = (first_row + row) * product.stride + first_output + output;
        float value = V::reduce_sum(sums[output][row]);
        if (product.bias != nullptr) value += product.bias[first_output + output];
        if (product.addend != nullptr) value += product.addend[index];
        product.out[index] = value;
      }
    }
  }

  static void multiply(const Product& product, const FloatRows& input) {
    for (std::size_t panel = 0; panel < product.outputs; panel += kPanelRows) {
      const std::size_t end = min_size(panel + kPanelRows, product.outputs);
      for (std::size_t row = 0; row < input.rows; row += kRows) {
        for (std::size_t output = panel; output < end; output += kOutputs) {
          dispatch_count<kRows>(input.rows - row, [&]<std::size_t Rows>(Count<Rows>) {
            multiply_tile<Rows>(product, input, row, output);
          });
        }
      }
    }
  }
};

}  // namespace sedum
