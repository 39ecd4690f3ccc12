#include "text/output_stream.h"

#include <gtest/gtest.h>

#include <random>

#include "base/utf8.h"
#include "text/seeded.h"

namespace sedum {
namespace {

using Options = OutputStream::Options;

struct Reply {
  std::string text;
  std::string reasoning;
  bool stopped = false;

  bool operator==(const Reply&) const = default;
};

void PrintTo(const Reply& reply, std::ostream* out) {
  *out << formatted("{:?} after {:?}, stopped: {}", reply.text, reply.reasoning, reply.stopped);
}

Options thinking(bool starts_in_reasoning = false) {
  return {.reasoning_open = "<think>",
          .reasoning_close = "</think>",
          .starts_in_reasoning = starts_in_reasoning};
}

Reply join(const std::vector<Piece>& pieces, const OutputStream& stream) {
  Reply reply{.stopped = stream.stopped()};
  for (const Piece& piece : pieces) {
    EXPECT_FALSE(piece.text.empty());
    EXPECT_TRUE(check_utf8(piece.text, "a piece").ok());
    (piece.kind == Piece::kText ? reply.text : reply.reasoning) += piece.text;
  }
  return reply;
}

Reply run(const Options& options, const std::vector<std::string>& tokens) {
  OutputStream stream(options);
  std::vector<Piece> pieces;
  for (const std::string& token : tokens) stream.push(token, pieces);
  stream.finish(pieces);
  return join(pieces, stream);
}

Reply before_the_end(const Options& options, std::string_view bytes) {
  OutputStream stream(options);
  std::vector<Piece> pieces;
  stream.push(bytes, pieces);
  return join(pieces, stream);
}

TEST(OutputStream, HoldsACharacterUntilItIsWhole) {
  EXPECT_EQ(before_the_end({}, "a\xED\x95"), Reply{"a"});
  EXPECT_EQ(run({}, {"\xED", "\x95", "\x9C"}), Reply{"한"});
  EXPECT_EQ(run({}, {std::string("🚀\0", 5)}), Reply{std::string("🚀\0", 5)});
}

TEST(OutputStream, ReplacesBrokenCharacters) {
  EXPECT_EQ(run({}, {"a\xED", "\x95"}), Reply{"a\uFFFD"});
  EXPECT_EQ(run({}, {"\xED\x95", "z\xFF"}), Reply{"\uFFFDz\uFFFD"});
}

TEST(OutputStream, HoldsOnlyWhatMayBeAStopAndFlushesItAtTheEnd) {
  const Options options{.stop = {"ENDING"}};
  EXPECT_EQ(before_the_end(options, "THE END"), Reply{"THE "});
  EXPECT_EQ(before_the_end(options, "THE ENDS"), Reply{"THE ENDS"});
  EXPECT_EQ(run(options, {"THE END"}), Reply{"THE END"});
}

TEST(OutputStream, StopsInsideAToken) {
  EXPECT_EQ(run({.stop = {"", "\n"}}, {"Hi", "!\nmore", "\xED"}), (Reply{"Hi!", "", true}));
}

TEST(OutputStream, StopsAtTheFirstStringToBeCompleted) {
  EXPECT_EQ(run({.stop = {"abcd", "bc"}}, {"abcd"}), (Reply{"a", "", true}));
  EXPECT_EQ(run({.stop = {"c", "bc"}}, {"abcd"}), (Reply{"a", "", true}));
  EXPECT_EQ(run({.stop = {"aab"}}, {"aaab"}), (Reply{"a", "", true}));
}

TEST(OutputStream, SeparatesReasoningFromTheAnswer) {
  const Reply expected{"  Blue.\n", "Hm.\n\nYes."};
  EXPECT_EQ(run(thinking(), {"\n<think>\nHm.\n\nYes.\n</think>\n\n  Blue.\n"}), expected);
  EXPECT_EQ(run(thinking(true), {"\nHm.\n\nYes.</think>  Blue.\n"}), expected);
  EXPECT_EQ(run(thinking(true), {"<think>Hm.\n\nYes.</think>  Blue.\n"}), expected);
  EXPECT_EQ(run(thinking(), {"<think>\n\n</think>\n\nBlue."}), Reply{"Blue."});
  EXPECT_EQ(before_the_end(thinking(), "<think>Hm.\n</th"), (Reply{"", "Hm."}));
}

TEST(OutputStream, LeavesMarkersAloneAnywhereElse) {
  for (const char* text : {" Use <think> and </think>.", "<thin", "<things>", "\n"}) {
    EXPECT_EQ(run(thinking(), {text}), Reply{text});
  }
  EXPECT_EQ(run({}, {"<think>a</think>"}), Reply{"<think>a</think>"});
}

TEST(OutputStream, KeepsReasoningThatWasCutShort) {
  EXPECT_EQ(run(thinking(), {"<think>Hm.</thi"}), (Reply{"", "Hm.</thi"}));
  EXPECT_EQ(run(thinking(true), {"<thi"}), (Reply{"", "<thi"}));
}

TEST(OutputStream, AppliesStopsToTheAnswerOnly) {
  Options options = thinking();
  options.stop = {"\n", "<t"};
  EXPECT_EQ(run(options, {"<think>a\nb</think>\nc\nd"}), (Reply{"c", "a\nb", true}));
  EXPECT_EQ(run(options, {"<thin"}), (Reply{"", "", true}));
}

std::string random_text(std::mt19937& random, const std::vector<std::string>& scraps,
                        unsigned most) {
  std::string text;
  for (unsigned count = random() % (most + 1); count > 0; --count) {
    text += scraps[random() % scraps.size()];
  }
  return text;
}

TEST(OutputStream, StopsWhereAPlainSearchWould) {
  std::mt19937 random = seeded(1);
  for (int trial = 0; trial < 3000; ++trial) {
    const std::string stop = "a" + random_text(random, {"a", "é"}, 5);
    const std::string text = random_text(random, {"a", "é"}, 30);
    const std::size_t found = text.find(stop);
    ASSERT_EQ(run({.stop = {stop}}, {text}),
              (Reply{text.substr(0, found), "", found != std::string::npos}));
  }
}

TEST(OutputStream, GivesTheSameReplyForEverySplit) {
  const std::vector<std::string> whole = {"a", "b", "\n", " ", "한", "<", "\uFFFD"};
  std::vector<std::string> scraps = {"<think>", "</think>", "</th", "<th", "\xED", "\x95"};
  scraps.insert(scraps.end(), whole.begin(), whole.end());

  std::mt19937 random = seeded(2);
  for (int trial = 0; trial < 5000; ++trial) {
    Options options = trial % 3 == 0 ? Options{} : thinking(trial % 3 == 1);
    options.stop = {random_text(random, whole, 3), random_text(random, whole, 4)};
    const std::string text = random_text(random, scraps, 14);
    std::vector<std::string> tokens;
    for (std::size_t at = 0; at < text.size(); at += tokens.back().size()) {
      tokens.push_back(text.substr(at, random() % 5));
    }
    ASSERT_EQ(run(options, tokens), run(options, {text})) << text;
  }
}

TEST(OutputStream, MarkupEndsTheAnswerUnlessCodeQuotesIt) {
  const auto answer_in = [](std::string_view text) {
    OutputStream stream({.stop = {"END"}, .markup = {"</call>"}});
    std::vector<Piece> pieces;
    for (const char byte : text) stream.push({&byte, 1}, pieces);
    stream.finish(pieces);
    std::string answer;
    for (const Piece& piece : pieces) answer += piece.text;
    return answer;
  };
  for (const std::string kept : {"Write `</call>` last. ", "So:\n```xml\n`\n</call>\n```\n",
                                 "````\n```\n</call>\n````", "A stray ` here.\n"}) {
    EXPECT_EQ(answer_in(kept + "</call>more"), kept);
  }
  EXPECT_EQ(answer_in("`a END`"), "`a ");
}

}  // namespace
}  // namespace sedum
