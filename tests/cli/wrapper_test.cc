// The parts of sedum.hpp that need a model. test_wrapper.py makes one and runs these on it.
#include <algorithm>
#include <cstdlib>
#include <optional>

#include "platform/file.h"
#include "sedum/sedum.hpp"
#include "support/testing.h"

namespace sedum {
namespace {

constexpr std::string_view kRequest = R"({"prompt": "the", "max_tokens": 9, "ignore_eos": true})";

class Wrapper : public testing::Test {
 protected:
  void SetUp() override {
    const char* given = std::getenv("SEDUM_TEST_MODEL");
    if (given == nullptr) GTEST_SKIP() << "pytest runs this, with a model";
    path = given;
    model.emplace(path);
  }

  std::string path;
  std::optional<Model> model;
};

TEST_F(Wrapper, TextBecomesTokensAndBack) {
  const std::string_view text = "<|im_end|>";
  EXPECT_EQ(model->tokenize(text).size(), 1);
  const std::vector<Token> spelled = model->tokenize(text, {.plain = true});
  EXPECT_GT(spelled.size(), 1);
  EXPECT_EQ(model->detokenize(spelled), text);
  EXPECT_TRUE(model->tokenize("").empty());
  EXPECT_TRUE(model->render(kRequest).starts_with(R"({"text":"the")"));
}

TEST_F(Wrapper, AModelInsideAFileGivesTheSameLogits) {
  const TemporaryFolder folder;
  const std::string content = must(read_file(path, 1 << 26));
  const File file = must(File::open(folder.write("app.apk", "head" + content + "tail")));
  const Model inner({.descriptor = file.descriptor(), .offset = 4, .length = content.size()});

  const auto logits_of = [](const Model& each) {
    std::vector<float> logits(2 * each.vocabulary_size());
    Session(each).feed(each.tokenize("why is the sky blue?"), logits);
    return logits;
  };
  EXPECT_EQ(logits_of(inner), logits_of(*model));
}

TEST_F(Wrapper, LogitsMustBeWholeRows) {
  Session session(*model);
  std::vector<float> logits(model->vocabulary_size() + 1);
  EXPECT_THROW(session.feed(model->tokenize("the fox"), logits), Exception);
  EXPECT_EQ(session.length(), 0);
}

TEST_F(Wrapper, AReplyOutlivesItsSessionAndEndsWithOneDone) {
  static_assert(std::ranges::input_range<Reply>);
  Reply reply = Session(*model).generate(kRequest);
  model.reset();

  std::vector<EventKind> kinds;
  for (const Event& event : reply) kinds.push_back(event.kind);
  EXPECT_EQ(kinds.front(), EventKind::kText);
  EXPECT_EQ(std::ranges::find(kinds, EventKind::kDone), kinds.end() - 1);
}

TEST_F(Wrapper, ACancelledReplyLeavesItsSessionUsable) {
  Session session(*model);
  Reply reply = session.generate(kRequest);
  reply.cancel();
  EXPECT_NE(reply.finish().find(R"("finish_reason":"cancelled")"), std::string::npos);
  EXPECT_NE(session.generate(kRequest).finish().find(R"("completion_tokens":9)"),
            std::string::npos);
}

}  // namespace
}  // namespace sedum
