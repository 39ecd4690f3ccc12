#include "quant/decode.h"

#include <cmath>

#include "quant/half.h"
#include "support/testing.h"

namespace sedum {
namespace {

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
