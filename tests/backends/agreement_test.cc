#include "backends/agreement.h"

#include <gtest/gtest.h>

#include <limits>

namespace sedum {
namespace {

std::vector<float> wave(float factor = 1, float offset = 0) {
  std::vector<float> values(200);
  make_up_values(values);
  for (float& value : values) value = value * factor + offset;
  return values;
}

TEST(Agreement, ForgivesAnOffsetOnlyInLogits) {
  EXPECT_TRUE(check_agreement(OutputKind::kLogits, wave(1, 3), wave()).ok());
  EXPECT_FALSE(check_agreement(OutputKind::kFeatures, wave(1, 3), wave()).ok());
}

TEST(Agreement, IsNotLoosenedByWhatLogitsHaveInCommon) {
  EXPECT_FALSE(check_agreement(OutputKind::kLogits, wave(-1, 100), wave(1, 100)).ok());
}

TEST(Agreement, AllowsAQuarter) {
  for (const OutputKind kind : {OutputKind::kLogits, OutputKind::kFeatures}) {
    EXPECT_TRUE(check_agreement(kind, wave(1.24F), wave()).ok());
    const Status far = check_agreement(kind, wave(1.26F), wave());
    ASSERT_FALSE(far.ok());
    EXPECT_EQ(far.error().message, "in a self-test, its results were 26% away from the CPU's");
  }
}

TEST(Agreement, RefusesWhatIsNotANumber) {
  for (const OutputKind kind : {OutputKind::kLogits, OutputKind::kFeatures}) {
    for (const float wrong :
         {std::numeric_limits<float>::quiet_NaN(), std::numeric_limits<float>::infinity()}) {
      std::vector<float> own = wave();
      own[7] = wrong;
      EXPECT_FALSE(check_agreement(kind, own, wave()).ok());
    }
  }
}

}  // namespace
}  // namespace sedum
