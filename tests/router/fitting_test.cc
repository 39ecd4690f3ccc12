#include <cmath>
#include <nlohmann/json.hpp>

#include "router/exercises.h"
#include "router/grading.h"
#include "router/metrics.h"
#include "router/regression.h"
#include "support/testing.h"
#include "text/seeded.h"

namespace sedum::router {
namespace {

bool grades(const std::string& prompt, const Json& answer, std::string_view reply) {
  return is_right(must(read_examples(dump_json({{"prompt", prompt}, {"answer", answer}})))[0],
                  {.text = std::string(reply)});
}

TEST(Grading, TakesTheFirstOptionThatAReplyPicks) {
  const std::string question = "Which?\nA. gray\nB. dark gray\nC. vitamin D\nD. 4\nAnswer:";
  for (const char* reply :
       {"B", "B. dark gray, not A.", "The answer is (B)", "A cat is dark gray.", "**B**"}) {
    EXPECT_TRUE(grades(question, "B", reply)) << reply;
    EXPECT_FALSE(grades(question, "A", reply)) << reply;
  }
  EXPECT_TRUE(grades(question, "A", "A is right"));
  EXPECT_TRUE(grades(question, "A", "The answer is A"));
  EXPECT_FALSE(grades(question, "A", "A puzzle."));
}

TEST(Grading, TakesTheLastNumberAndAnyWords) {
  EXPECT_TRUE(grades("?", "1200", "3 times 400 is $1,200.00."));
  EXPECT_TRUE(grades("?", -5, "It is -5"));
  EXPECT_FALSE(grades("?", "3", "3 times 400 is 1200"));
  EXPECT_FALSE(grades("?", "3", "No idea"));
  EXPECT_TRUE(grades("?", Json::array({"1969"}), "In 1969, by Apollo 11."));
  EXPECT_TRUE(grades("?", Json::array({"Paris", "the Côte d'Azur"}), "It is on COTE D’AZUR."));
  EXPECT_FALSE(grades("?", "red", "It is coloured"));
  EXPECT_TRUE(grades("?", "北京", "首都是北京。"));
}

TEST(Grading, TakesCallsInAnyOrderAndNoOthers) {
  const Example example = must(read_example(Json::parse(R"({"prompt": "?", "calls": [
      {"name": "dim"}, {"name": "dim", "arguments": {"room": ["hall", "lobby"], "level": "5"}}]})")));
  const Answer::Call hall{.name = "dim", .arguments = R"({"room": "The Hall", "level": 5.0})"};
  const Answer::Call other{.name = "dim", .arguments = R"({"room": "hall", "level": 50})"};
  EXPECT_TRUE(is_right(example, {.calls = {hall, other}}));
  EXPECT_TRUE(is_right(example, {.calls = {other, hall}}));
  EXPECT_FALSE(is_right(example, {.calls = {other, other}}));
  EXPECT_FALSE(is_right(example, {.calls = {hall}}));
  EXPECT_FALSE(is_right(example, {.calls = {hall, other, other}}));
  const Example none = must(read_example({{"prompt", "Thanks!"}, {"calls", Json::array()}}));
  EXPECT_TRUE(is_right(none, {.text = "You are welcome."}));
  EXPECT_FALSE(is_right(none, {.calls = {hall}}));
  EXPECT_FALSE(is_right(none, {}));
}

TEST(Grading, NeedsAllThatIsIncludedAndNothingExcluded) {
  const Example example = must(read_example(
      {{"prompt", "?"}, {"includes", Json::array({"cat|kitten", "sat"})}, {"excludes", "dog"}}));
  EXPECT_TRUE(is_right(example, {.text = "A kitten sat by the dogma."}));
  EXPECT_FALSE(is_right(example, {.text = "A kitten stood."}));
  EXPECT_FALSE(is_right(example, {.text = "The cat sat by the Dog."}));
}

TEST(Exercises, AreThousandsAndEachIsFilledIn) {
  const std::vector<Example> exercises = must(graded_exercises());
  EXPECT_GT(exercises.size(), 2500);
  EXPECT_LE(exercises.size() + must(labelled_requests()).size(), kMostBuiltInExamples);
  for (const Example& each : exercises) {
    std::string all = each.question + (each.calls ? dump_json(*each.calls) : "");
    for (const std::string& answer : each.answers) all += answer;
    EXPECT_EQ(all.find("{{"), std::string::npos) << all;
    EXPECT_FALSE(is_right(each, {})) << all;
    if (each.answers.empty() || !each.includes.empty()) continue;
    EXPECT_TRUE(is_right(each, {.text = each.answers[0]})) << all;
  }
}

TEST(Metrics, AgreeWithCountingByHand) {
  const std::vector<Outcome> outcomes{
      {3, true, true}, {1, true, false}, {1, false, true}, {-1, false, false}};
  EXPECT_EQ(auroc(outcomes), 3.5 / 4);
  EXPECT_EQ(accuracy_by_count(outcomes), (std::vector{0.5, 0.75, 0.75, 0.75, 0.5}));
  EXPECT_EQ(threshold_for(outcomes, 1), 2);
  EXPECT_NEAR(calibration_error(std::vector<Outcome>(20, {0, true, true})), 0.5, 1e-6);
}

TEST(Regression, RecoversTheOddsThatMadeItsLabels) {
  std::mt19937 random = seeded(3);
  std::normal_distribution<float> normal;
  Rows rows;
  std::vector<bool> labels;
  for (int row = 0; row < 3000; ++row) {
    const float cause = normal(random);
    rows.push_back({10 * cause + 50, normal(random), 7});
    labels.push_back(std::bernoulli_distribution(probability_of(2 * cause - 1))(random));
  }
  const Linear odds = fit_odds(rows, labels);
  EXPECT_NEAR(odds(std::vector<float>{50, 0, 7}), -1, 0.2);
  EXPECT_NEAR(odds(std::vector<float>{60, 1, 7}), 1, 0.25);
}

TEST(Regression, CorrectsOffsetsThatAreConfidentAndWrong) {
  const Rows rows(1000, {0.0F});
  std::vector<bool> labels(rows.size());
  std::fill_n(labels.begin(), 300, true);
  for (const float offset : {-12.0F, -4.0F, 0.0F, 3.0F, 12.0F}) {
    const Linear odds = fit_odds(rows, labels, std::vector(rows.size(), offset));
    EXPECT_NEAR(probability_of(offset + odds(rows[0])), 0.3, 0.02) << offset;
  }
}

TEST(Regression, LeftOutScoresShowNoSkillWhereThereIsNone) {
  std::mt19937 random = seeded(4);
  std::normal_distribution<float> normal;
  for (const float signal : {0.0F, 0.3F}) {
    Rows rows(120, std::vector<float>(300));
    std::vector<bool> labels;
    for (std::vector<float>& row : rows) {
      labels.push_back(random() % 2 == 0);
      for (float& value : row) value = 5 + normal(random) + (labels.back() ? signal : 0);
    }
    const std::vector<double> targets(labels.begin(), labels.end());
    const Ridge probe = must(fit_ridge(rows, {&targets, 1}))[0];
    std::vector<Outcome> left_out;
    std::vector<Outcome> seen;
    for (std::size_t row = 0; row < rows.size(); ++row) {
      left_out.push_back({probe.left_out[row], labels[row], true});
      seen.push_back({probe.linear(rows[row]), labels[row], true});
    }
    EXPECT_GT(auroc(seen), 0.9);
    EXPECT_NEAR(*auroc(left_out), signal == 0 ? 0.5 : 1, 0.15);
  }
}

}  // namespace
}  // namespace sedum::router
