#include "convert/encode.h"

#include <cmath>
#include <numeric>

#include "quant/decode.h"
#include "support/kernel_sets.h"

namespace sedum {
namespace {

constexpr std::size_t kWidth = 288;

double norm(const std::vector<float>& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

class Encoder : public OnEverySet {
 protected:
  // Encodes a tile, checks the bytes against the scalar set's, and the errors against the decoder.
  std::vector<float> errors_of(Encoding encoding, const std::vector<float>& tile,
                               const Feedback& feedback = {}) {
    const Guarded<std::uint8_t> bytes(encoded_bytes(encoding, kTileRows, kWidth));
    std::vector<std::uint8_t> scalar_bytes = bytes.values();
    std::vector<float> errors = tile;
    encode_rows(kScalarKernels, encoding, feedback, errors, kTileRows, scalar_bytes.data());
    errors = tile;
    encode_rows(kernels(), encoding, feedback, errors, kTileRows, bytes.data());
    EXPECT_EQ(bytes.values(), scalar_bytes);

    std::vector<float> differences = tile;
    std::vector<float> decoded(kWidth);
    for (std::size_t row = 0; row < kTileRows; ++row) {
      decode_row({encoding, kTileRows, kWidth, bytes.data()}, row, decoded.data());
      for (std::size_t column = 0; column < kWidth; ++column)
        differences[column * kTileRows + row] -= decoded[column];
    }
    EXPECT_EQ(errors, differences);
    return errors;
  }
};
SEDUM_ON_EVERY_SET(Encoder);

TEST_P(Encoder, KeepsNormalRowsOfAnyScaleWithinTheirBits) {
  // One step size for a whole normal row would leave 10.7% at 4 bits.
  const std::pair<Encoding, double> bounds[] = {
      {Encoding::kInt3Tiles, 0.175}, {Encoding::kInt5Tiles, 0.047}, {Encoding::kInt6Tiles, 0.026},
      {Encoding::kInt4Tiles, 0.087}, {Encoding::kInt4Rows, 0.087},  {Encoding::kInt8Tiles, 0.008},
      {Encoding::kInt8Rows, 0.008}};
  for (const auto& [encoding, bound] : bounds) {
    for (const float scale : {0.0F, 1e-8F, 1e6F}) {
      std::vector<float> tile = random_floats(kWidth * kTileRows);
      for (float& value : tile) value *= scale;
      EXPECT_LE(norm(errors_of(encoding, tile)), bound * norm(tile));
    }
  }
}

TEST_P(Encoder, SteersItsErrorsAwayFromTheInputsCommonDirection) {
  constexpr std::size_t kTokens = 64;
  const std::vector<float> common = random_floats(kWidth);
  std::vector<float> inputs = random_floats(kTokens * kWidth);
  for (std::size_t index = 0; index < inputs.size(); ++index)
    inputs[index] += 3 * common[index % kWidth];
  const InputDirections directions =
      find_directions(kernels(), *must(ThreadPool::create(1)),
                      {inputs.data(), kTokens, kWidth, kWidth}, std::vector<float>(kWidth, 1));

  std::vector<float> rotated = common;
  hadamard(rotated, hadamard_block_for(kWidth));
  const std::vector<float> tile = random_floats(kWidth * kTileRows);
  const auto output_error = [&](const Feedback& feedback) {
    const std::vector<float> errors = errors_of(Encoding::kInt4Tiles, tile, feedback);
    std::vector<float> outputs(kTileRows);
    for (std::size_t index = 0; index < errors.size(); ++index)
      outputs[index % kTileRows] += errors[index] * rotated[index / kTileRows];
    return norm(outputs);
  };
  EXPECT_LT(output_error(feedback_for(directions)), output_error({}) / 3);
}

}  // namespace
}  // namespace sedum
