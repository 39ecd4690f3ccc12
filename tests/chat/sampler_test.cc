#include "chat/sampler.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/select.h"
#include "support/testing.h"

namespace sedum {
namespace {

using Tokens = std::vector<Token>;

const Kernels& kernels() { return *available_kernels().back(); }

std::vector<float> logits_of(std::vector<float> probabilities) {
  for (float& probability : probabilities) probability = std::log(probability) + 5;
  return probabilities;
}

std::vector<Token> picks(const Sampling& settings, const std::vector<float>& logits,
                         std::size_t count, std::uint64_t seed = 1,
                         const std::vector<Token>& prompt = {}) {
  Sampler sampler(kernels(), settings, seed, prompt);
  std::vector<Token> tokens(count);
  for (Token& token : tokens) {
    std::vector<float> copy = logits;
    token = sampler.pick(copy);
  }
  return tokens;
}

// Each share is within four standard deviations of its weight's.
void expect_shares(const Sampling& settings, const std::vector<double>& weights) {
  constexpr std::size_t kDraws = 4000;
  const std::vector<Token> tokens = picks(settings, logits_of({0.1, 0.4, 0.2, 0.3}), kDraws);
  const double total = weights[0] + weights[1] + weights[2] + weights[3];
  for (Token token = 0; token < 4; ++token) {
    const double share = weights[token] / total;
    EXPECT_NEAR(std::ranges::count(tokens, token), share * kDraws,
                4 * std::sqrt(kDraws * share * (1 - share)));
  }
}

TEST(Sampler, AFilterComesBeforeTheCutOffs) {
  constexpr std::size_t kDraws = 4000;
  // The tokens that are allowed are the second likeliest, and one past the short list.
  std::vector<float> logits(200, 1);
  logits[0] = 30;
  for (const float far : {-5.0F, 0.0F}) {
    logits[1] = far + std::log(3.0F);
    logits[199] = far;
    const auto share_of_best = [&](const Sampling& settings) {
      Sampler sampler(kernels(), settings, 1, {});
      double count = 0;
      for (std::size_t draw = 0; draw < kDraws; ++draw) {
        std::vector<float> copy = logits;
        const Token token = sampler.pick(copy, [](Token t) { return t == 1 || t == 199; }).value();
        EXPECT_TRUE(token == 1 || token == 199);
        count += token == 1 ? 1 : 0;
      }
      return count / kDraws;
    };
    EXPECT_EQ(share_of_best({}), 1);
    EXPECT_EQ(share_of_best({.temperature = 1, .top_k = 1}), 1);
    EXPECT_EQ(share_of_best({.temperature = 1, .min_p = 0.5}), 1);
    EXPECT_NEAR(share_of_best({.temperature = 1}), 0.75, 0.03);
    EXPECT_NEAR(share_of_best({.temperature = 1, .top_p = 0.9}), 0.75, 0.03);
  }
  EXPECT_FALSE(
      Sampler(kernels(), {.temperature = 1}, 1, {}).pick(logits, [](Token) { return false; }));
}

TEST(Sampler, DrawsFromTheDistributionThatItsSettingsLeave) {
  expect_shares({}, {0, 1, 0, 0});
  expect_shares({.temperature = 1}, {1, 4, 2, 3});
  expect_shares({.temperature = 0.5}, {1, 16, 4, 9});
  expect_shares({.temperature = 1, .top_k = 2}, {0, 4, 0, 3});
  expect_shares({.temperature = 1, .top_k = 100}, {1, 4, 2, 3});
  expect_shares({.temperature = 1, .top_p = 0.75}, {0, 4, 2, 3});
  expect_shares({.temperature = 1, .top_p = 0}, {0, 1, 0, 0});
  expect_shares({.temperature = 1, .min_p = 0.6}, {0, 4, 0, 3});
  // Top-p counts within what top-k left: 0.7 of 0.9 is past 0.75.
  expect_shares({.temperature = 1, .top_k = 3, .top_p = 0.75}, {0, 4, 0, 3});
}

TEST(Sampler, GivesUnlikelyTokensTheirShare) {
  constexpr std::size_t kDraws = 4000;
  // A half, and then a third and a sixth that are each spread over a thousand tokens.
  std::vector<float> probabilities = {0.5F};
  probabilities.resize(1001, 1.0F / 3000);
  probabilities.resize(2001, 1.0F / 6000);
  std::array<double, 3> shares{};
  for (const Token token : picks({.temperature = 1}, logits_of(probabilities), kDraws))
    shares[(token + 999) / 1000] += 1.0 / kDraws;
  EXPECT_NEAR(shares[0], 1.0 / 2, 0.03);
  EXPECT_NEAR(shares[1], 1.0 / 3, 0.03);
  EXPECT_NEAR(shares[2], 1.0 / 6, 0.03);
}

// The two distributions overlap by 0.9, but their tokens come in the opposite order of likelihood.
TEST(Sampler, GuessesFromALikeDistributionWhatItWillPick) {
  for (const float top_p : {1.0F, 0.99F}) {
    Sampler sampler(kernels(), {.temperature = 1, .top_p = top_p}, 1, {});
    int same = 0;
    for (int round = 0; round < 1000; ++round) {
      std::vector<float> rough = logits_of({0.21, 0.24, 0.26, 0.29});
      std::vector<float> exact = logits_of({0.29, 0.26, 0.24, 0.21});
      const Token guessed = sampler.guess(rough, /*ahead=*/1).token;
      sampler.count(0);
      same += guessed == sampler.pick(exact) ? 1 : 0;
    }
    EXPECT_GT(same, 820);
  }
}

TEST(Sampler, KeepsANucleusOfAnySize) {
  const Token last =
      std::ranges::max(picks({.temperature = 1, .top_p = 0.5}, std::vector<float>(1400), 300));
  EXPECT_GT(last, 650);
  EXPECT_LT(last, 700);
}

TEST(Sampler, AppliesEachPenalty) {
  const std::vector<float> logits{4, 3, -1};
  EXPECT_EQ(picks({}, logits, 3, 1, {0}), (Tokens{0, 0, 0}));
  EXPECT_EQ(picks({.repetition_penalty = 2}, logits, 3, 1, {0}), (Tokens{1, 0, 0}));
  EXPECT_EQ(picks({.repetition_penalty = 2}, {-1, -1.5}, 1, 1, {0}), (Tokens{1}));
  EXPECT_EQ(picks({.presence_penalty = 2}, logits, 4, 1, {0}), (Tokens{0, 1, 0, 0}));
  EXPECT_EQ(picks({.frequency_penalty = 2}, logits, 4, 1, {0}), (Tokens{0, 1, 0, 1}));
}

TEST(Sampler, KeysItsNoiseBySeedAndPosition) {
  const std::vector<float> logits(100);
  const std::vector<Token> tokens = picks({.temperature = 1}, logits, 20);
  EXPECT_NE(picks({.temperature = 1}, logits, 20, 2), tokens);
  EXPECT_EQ(picks({.temperature = 1}, logits, 17, 1, {0, 0, 0}),
            std::vector(tokens.begin() + 3, tokens.end()));
}

TEST(LogProbabilities, AreThoseOfTheSoftmax) {
  const auto [shift, best] = log_probabilities(kernels(), logits_of({0.1, 0.6, 0.3}), 5);
  EXPECT_NEAR(shift, -5, 1e-5);
  ASSERT_EQ(best.size(), 3U);
  EXPECT_EQ(best[1].token, 2);
  EXPECT_NEAR(best[1].score, std::log(0.3), 1e-5);
}

}  // namespace
}  // namespace sedum
