#include "quant/encode.h"

#include <cmath>
#include <numeric>
#include <random>

#include "quant/decode.h"
#include "quant/half.h"
#include "support/testing.h"

namespace sedum {
namespace {

double norm(const std::vector<float>& values) {
  return std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0));
}

// Encodes a row, checks that the error it reports is the true one, and returns that relatively.
double relative_error(Encoding encoding, const std::vector<float>& row, std::size_t lane) {
  std::vector<std::uint8_t> unit(unit_bytes(encoding, row.size()));
  std::vector<float> errors = row;
  encode_row(encoding, errors, unit.data(), lane);
  std::vector<float> decoded(row.size());
  decode_row({encoding, lane + 1, row.size(), unit.data()}, lane, decoded.data());
  for (std::size_t index = 0; index < row.size(); ++index) {
    EXPECT_EQ(errors[index], row[index] - decoded[index]);
  }
  return norm(errors) / (norm(row) + 1e-20);
}

TEST(Encoding, KeepsNormalRowsOfAnyScaleWithinTheirBits) {
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed)
  // Uniform steps at the best size for a normal variable leave 10.7% at 4 bits.
  const std::pair<Encoding, double> bounds[] = {{Encoding::kInt4Tiles, 0.09},
                                                {Encoding::kInt4Rows, 0.09},
                                                {Encoding::kInt8Tiles, 0.011},
                                                {Encoding::kInt8Rows, 0.011}};
  for (const auto& [encoding, bound] : bounds) {
    for (const float scale : {1e-8F, 0.02F, 1e6F}) {
      std::vector<float> row(1056);
      for (float& value : row) value = std::normal_distribution<float>(0, scale)(random);
      EXPECT_LT(relative_error(encoding, row, random() % unit_rows(encoding)), bound);
    }
    EXPECT_EQ(relative_error(encoding, std::vector<float>(64), 0), 0);
  }
}

TEST(Encoding, HasTheSizesThatFilesDependOn) {
  EXPECT_EQ(encoded_bytes(Encoding::kInt4Tiles, 17, 576), 2 * (64 + 320 + 18 * 256));
  EXPECT_EQ(encoded_bytes(Encoding::kInt8Tiles, 16, 33), 64 + 16 * 64);
  EXPECT_EQ(encoded_bytes(Encoding::kInt4Rows, 3, 64), 3 * (4 + 2 + 32));
  EXPECT_EQ(encoded_bytes(Encoding::kInt8Rows, 3, 64), 3 * (4 + 64));
}

TEST(Hadamard, IsSylvestersMatrixNormalised) {
  std::vector<float> values{1, 2, 3, 4, 1, 0, 0, 0};
  hadamard(values, 4);
  EXPECT_EQ(values, (std::vector<float>{5, -1, -2, 0, 0.5, 0.5, 0.5, 0.5}));
}

TEST(Half, WidensEveryKindOfNumber) {
  EXPECT_EQ(from_f16(0xC100), -2.5F);
  EXPECT_EQ(from_f16(0x7BFF), 65504);
  EXPECT_EQ(from_f16(0x0001), 0x1p-24F);
  EXPECT_EQ(from_f16(0xFC00), -INFINITY);
  EXPECT_TRUE(std::isnan(from_f16(0x7E00)));
  EXPECT_EQ(from_bf16(0xC020), -2.5F);
}

}  // namespace
}  // namespace sedum
