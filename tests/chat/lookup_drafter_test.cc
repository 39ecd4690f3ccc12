#include "chat/lookup_drafter.h"

#include <numeric>

#include "support/testing.h"

namespace sedum {
namespace {

using Tokens = std::vector<Token>;

TEST(LookupDrafter, CopiesOnFromTheLongestMatch) {
  Tokens prompt(40);
  std::iota(prompt.begin(), prompt.end(), 0);
  prompt.insert(prompt.end(), {50, 18, 19, 51});
  LookupDrafter drafter(prompt);
  EXPECT_EQ(drafter.draft({.most = 7}), Tokens());
  for (Token token = 5; token < 20; ++token) drafter.add(token);
  EXPECT_EQ(drafter.draft({.most = 7}), (Tokens{20, 21, 22, 23, 24, 25, 26}));
  EXPECT_EQ(drafter.draft({.most = 0}), Tokens());
}

TEST(LookupDrafter, ContinuesAShortPeriod) {
  LookupDrafter drafter(Tokens{1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1, 2, 1});
  EXPECT_EQ(drafter.draft({.most = 5}), (Tokens{2, 1, 2, 1, 2}));
}

TEST(LookupDrafter, BacksOffWhenMatchesStopGoingOn) {
  LookupDrafter drafter(Tokens{});
  std::vector<std::size_t> sizes;
  for (Token different = 100; different < 110; ++different) {
    for (const Token token : {1, 2, 3, 4, 5}) drafter.add(token);
    sizes.push_back(drafter.draft({.most = 7}).size());
    drafter.add(different);
  }
  EXPECT_GT(sizes[1], 0U);
  EXPECT_EQ(sizes.back(), 0U);
}

}  // namespace
}  // namespace sedum
