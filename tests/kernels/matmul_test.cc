#include <cmath>
#include <cstring>

#include "quant/decode.h"
#include "support/kernel_sets.h"

namespace sedum {
namespace {

struct MatmulProblem {
  Tensor weight;
  std::size_t rows;
  std::vector<float> inputs;
  std::vector<float> bias;
  std::vector<float> addend;
};

std::vector<float> solve(const Kernels& kernels, const MatmulProblem& problem) {
  const Tensor& weight = problem.weight;
  const std::size_t groups = weight.columns / kGroupSize;
  const Guarded inputs(problem.inputs);
  const Guarded bias(problem.bias);
  const Guarded out(problem.addend);
  const Guarded<std::uint8_t> panel(panel_bytes(groups));
  const Product product{weight.data, weight.rows, out.data(),  weight.rows,
                        bias.data(), out.data(),  panel.data()};

  if (is_float(weight.encoding)) {
    const auto multiply = weight.encoding == Encoding::kF32   ? kernels.multiply_f32
                          : weight.encoding == Encoding::kF16 ? kernels.multiply_f16
                                                              : kernels.multiply_bf16;
    multiply(product, {inputs.data(), problem.rows, weight.columns, weight.columns});
    return out.values();
  }
  const Guarded<std::uint8_t> codes(round_up(problem.rows, kRowsPerPack) * weight.columns);
  const Guarded<float> scales(problem.rows);
  const Guarded<std::uint32_t> totals(problem.rows);
  const Guarded<std::uint32_t> offsets((problem.rows == 1 ? 1 : kMaxGemvRows) * groups);
  const Activations activations{problem.rows,  groups,        codes.data(),
                                scales.data(), totals.data(), offsets.data()};
  for (std::size_t row = 0; row < problem.rows; ++row) {
    kernels.quantize(inputs.data() + row * weight.columns, activations, row);
  }
  kernels.multiply_integers[info_of(weight.encoding).integers->index](product, activations);
  return out.values();
}

// Compares the result with a product in doubles, of the decoded weights and of the activations as
// they are quantised.
void expect_definition(const MatmulProblem& problem, const std::vector<float>& actual) {
  const Tensor& weight = problem.weight;
  std::vector<float> weights(padded_width(weight.columns));
  for (std::size_t output = 0; output < weight.rows; ++output) {
    decode_row(weight, output, weights.data());
    for (std::size_t row = 0; row < problem.rows; ++row) {
      const std::span inputs(&problem.inputs[row * weight.columns], weight.columns);
      const float absmax =
          std::abs(std::ranges::max(inputs, {}, [](float x) { return std::abs(x); }));
      const std::size_t index = row * weight.rows + output;
      double expected = problem.bias[output] + problem.addend[index];
      double magnitude = 10;
      for (std::size_t column = 0; column < weight.columns; ++column) {
        double input = inputs[column];
        if (!is_float(weight.encoding))
          input = std::nearbyint(input * (127 / absmax)) * (absmax / 127);
        expected += input * weights[column];
        magnitude += std::abs(input * weights[column]);
      }
      ASSERT_NEAR(actual[index], expected, 2e-6 * magnitude)
          << "row " << row << ", output " << output;
    }
  }
}

class ProductKernel : public OnEverySet {
 protected:
  // Random valid tiles. With `extreme`, every code has the greatest magnitude, and one sign in each
  // tile.
  std::vector<std::uint8_t> random_tiles(const Tensor& shape, bool extreme) {
    const std::size_t groups = shape.columns / kGroupSize;
    const IntegerFormat& format = *info_of(shape.encoding).integers;
    const std::size_t stride = tile_bytes(format, groups);
    std::vector<std::uint8_t> bytes(shape.bytes());
    for (std::size_t index = 0; index < bytes.size(); ++index) {
      const bool negative = index / stride % 2 == 0;
      if (index % stride < tile_codes_offset(format, groups)) {
        const int greatest = format.greatest_sub_scale;
        const auto sub_scale = [&]() -> int {
          if (extreme) return index % 2 == 0 ? greatest : 1 - greatest;
          return greatest - static_cast<int>(random_() % 32) % (2 * greatest);
        };
        bytes[index] = format.sub_scale_bits == 8 ? sub_scale() : sub_scale() + kSubScaleBias;
        if (format.sub_scale_bits == 4) bytes[index] |= (sub_scale() + kSubScaleBias) << 4;
      } else if (format.sub_scale_bits > 0) {
        bytes[index] = extreme ? (negative ? 0x00 : 0xFF) : random_();
      } else {
        bytes[index] = extreme ? (negative ? -127 : 127) : random_() % 255 - 127;
      }
    }
    for (std::size_t tile = 0; tile < bytes.size(); tile += stride) {
      std::memcpy(&bytes[tile], random_floats(kTileRows).data(), kTileScaleBytes);
    }
    return bytes;
  }

  MatmulProblem problem_for(const Tensor& weight, std::size_t rows) {
    return {weight, rows, random_floats(rows * weight.columns, /*outliers=*/rows % 2 == 0),
            random_floats(weight.rows), random_floats(rows * weight.rows)};
  }
};
SEDUM_ON_EVERY_SET(ProductKernel);

TEST_P(ProductKernel, MatchesTheScalarSetAndTheDefinitionOnPartialTiles) {
  for (const IntegerFormat& format : kIntegerFormats) {
    const Encoding encoding = tiles_encoding(format);
    for (std::size_t rows = 1; rows <= 2 * kRowsPerPack + 1; ++rows) {
      Tensor weight{encoding, 1 + random_() % 70, kGroupSize * (1 + random_() % 10)};
      const Guarded bytes(random_tiles(weight, /*extreme=*/false));
      weight.data = bytes.data();
      const MatmulProblem problem = problem_for(weight, rows);
      const std::vector<float> actual = solve(kernels(), problem);
      ASSERT_EQ(actual, solve(kScalarKernels, problem)) << rows << " rows";
      expect_definition(problem, actual);
    }
  }
}

TEST_P(ProductKernel, DoesNotSaturateAtTheEndsOfEveryRange) {
  for (const IntegerFormat& format : kIntegerFormats) {
    const Encoding encoding = tiles_encoding(format);
    for (const std::size_t rows : {3, 15}) {
      Tensor weight{encoding, 32, 8 * kGroupSize};
      const Guarded bytes(random_tiles(weight, /*extreme=*/true));
      weight.data = bytes.data();
      MatmulProblem problem = problem_for(weight, rows);
      for (std::size_t index = 0; index < problem.inputs.size(); ++index) {
        const std::size_t row = index / weight.columns;
        const bool negative = row % 3 == 2 ? index / 2 % 2 == 0 : row % 3 == 1;
        problem.inputs[index] = negative ? -3000 : 3000;
      }
      problem.inputs.back() = 1e7;
      expect_definition(problem, solve(kernels(), problem));
    }
  }
}

TEST_P(ProductKernel, GivesZeroForZerosAndPropagatesNaN) {
  Tensor weight{Encoding::kInt4Tiles, 16, kGroupSize};
  const Guarded bytes(random_tiles(weight, /*extreme=*/false));
  weight.data = bytes.data();
  MatmulProblem problem{weight, 2, std::vector<float>(64), std::vector<float>(16),
                        std::vector<float>(32)};
  problem.inputs[40] = NAN;
  const std::vector<float> actual = solve(kernels(), problem);
  EXPECT_EQ(actual[0], 0);
  EXPECT_TRUE(std::isnan(actual[16]));
}

TEST_P(ProductKernel, GivesAFloatRowTheSameBitsAloneAndInABatch) {
  for (const Encoding encoding : {Encoding::kF32, Encoding::kF16, Encoding::kBf16}) {
    for (std::size_t rows = 1; rows <= 13; ++rows) {
      Tensor weight{encoding, 1 + random_() % 10, 1 + random_() % 70};
      // Clearing the top bit of each exponent leaves numbers below two, subnormal ones too.
      std::vector<std::uint16_t> halves(weight.bytes() / 2);
      for (std::uint16_t& half : halves)
        half = (random_() & 0xBFFF) | (encoding == Encoding::kF16 ? 0 : 0x3C00);
      const Guarded bytes(halves);
      weight.data = reinterpret_cast<const std::uint8_t*>(bytes.data());
      MatmulProblem problem = problem_for(weight, rows);
      std::vector<float> actual = solve(kernels(), problem);
      expect_definition(problem, actual);

      problem.rows = 1;
      problem.addend.resize(weight.rows);
      actual.resize(weight.rows);
      ASSERT_EQ(solve(kernels(), problem), actual);
    }
  }
}

}  // namespace
}  // namespace sedum
