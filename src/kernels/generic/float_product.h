// Float weights, read as a checkpoint stores them, times float activations. It serves calibration,
// evaluation and f32 models. Each output is one dot product, summed in the same order in any tile.
#pragma once

#include "kernels/generic/vectors.h"
#include "kernels/table.h"

namespace sedum {

enum class FloatKind { kF32, kF16, kBf16 };

template <typename Isa, FloatKind Kind>
struct FloatProduct {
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
        // Without the instruction, a fused multiply-add is a library call.
        sums[output][row] = V::kLanes == 1 ? weight * values[row] + sums[output][row]
                                           : V::fma(weight, values[row], sums[output][row]);
      }
    }
  }

  template <std::size_t Rows>
  static void multiply_tile(const Product& product, const FloatRows& input, std::size_t first_row,
                            std::size_t first_output) {
    // Past the last output, the tile repeats it.
    const std::uint8_t* weights[kOutputs];
    for (std::size_t output = 0; output < kOutputs; ++output) {
      weights[output] = product.weights + least(first_output + output, product.outputs - 1) *
                                              input.columns * kWeightBytes;
    }
    const float* inputs = input.values + first_row * input.stride;
    Floats sums[kOutputs][Rows] = {};
    std::size_t column = 0;
    // A tile's rows lie end to end, so the next are fetched as one stream.
    constexpr std::size_t kStep = kOutputs * V::kLanes * kWeightBytes;
    const std::uint8_t* ahead =
        weights[0] + kOutputs * input.columns * kWeightBytes + kPrefetchDistance / 2;
    for (; column + V::kLanes <= input.columns; column += V::kLanes, ahead += kStep) {
      SEDUM_UNROLL
      for (std::size_t line = 0; line < kStep; line += kLineBytes) {
        if (first_row == 0) __builtin_prefetch(ahead + line, 0, 2);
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
        float value = V::sum_of(sums[output][row]);
        if (product.bias != nullptr) value += product.bias[first_output + output];
        if (product.addend != nullptr) value += product.addend[index];
        product.out[index] = value;
      }
    }
  }

  static void multiply(const Product& product, const FloatRows& input) {
    for (std::size_t panel = 0; panel < product.outputs; panel += kPanelRows) {
      const std::size_t end = least(panel + kPanelRows, product.outputs);
      for (std::size_t row = 0; row < input.rows; row += kRows) {
        for (std::size_t output = panel; output < end; output += kOutputs) {
          with_count<kRows>(input.rows - row, [&]<std::size_t Rows>(Count<Rows>) {
            multiply_tile<Rows>(product, input, row, output);
          });
        }
      }
    }
  }
};

}  // namespace sedum
