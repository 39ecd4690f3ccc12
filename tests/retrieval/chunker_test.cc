#include "retrieval/chunker.h"

#include <algorithm>
#include <array>

#include "base/utf8.h"
#include "retrieval/bag_of_words.h"
#include "retrieval/outline.h"
#include "support/testing.h"

namespace sedum::retrieval {
namespace {

using Texts = std::vector<std::string>;

TokenRoom room_for_words(std::size_t words) { return {words, word_encoder().room.count}; }

TokenRoom file_reservation(std::size_t bytes) {
  return {bytes, [](std::string_view text) { return text.size(); }};
}

Texts cut(std::string_view text, const TokenRoom& room,
          std::string Passage::* part = &Passage::text) {
  Texts parts;
  for (const Passage& passage : must(cut_into_passages(text, Format::kMarkdown, room))) {
    parts.push_back(passage.*part);
  }
  return parts;
}

std::string random_document(std::mt19937& random) {
  constexpr std::array kPieces{"word",    " ",     " ",     "\n",      "\n\n",       ". ",
                               "Next",    "\n# ",  "\n## ", "\n```\n", "\n~~~\n",    "\n---\n",
                               "\n===\n", "模型",  "。",    "」",      "🙂",         "\t",
                               "\n- ",    "---\n", ", ",    "é",       "          ", "#"};
  std::string text;
  for (std::size_t count = random() % 300; count > 0; --count) {
    const char* piece = kPieces[random() % kPieces.size()];
    for (int repeat = random() % 40 == 0 ? 60 : 1; repeat > 0; --repeat) text += piece;
  }
  return text;
}

TEST(Chunker, PassagesFitAndCoverTheTextInOrder) {
  // Like a real tokenizer's, this count can rise when the text gets shorter.
  const auto uneven = [](std::string_view text) {
    return text.size() / 3 + checksum(bytes_of(text)) % 3;
  };
  for (unsigned seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const std::string text = random_document(random);
    const std::size_t tokens = 12 + random() % 60;
    const TokenRoom room = seed % 3 == 0 ? room_for_words(tokens) : TokenRoom{tokens, uneven};
    const Format format = seed % 4 == 0 ? Format::kText : Format::kMarkdown;

    std::size_t offset = 0;
    const auto line = [&] { return 1 + std::count(text.begin(), text.begin() + offset, '\n'); };
    for (const Passage& passage : must(cut_into_passages(text, format, room))) {
      offset = text.find_first_not_of(kSpaces, offset);
      ASSERT_FALSE(passage.text.empty());
      ASSERT_EQ(text.substr(offset, passage.text.size()), passage.text);
      ASSERT_EQ(passage.first_line, line());
      offset += passage.text.size();
      ASSERT_EQ(passage.last_line, line());
      ASSERT_TRUE(check_utf8(passage.with_heading(), "it").ok());
      ASSERT_LE(must(room.count(passage.with_heading())), tokens);
    }
    ASSERT_EQ(text.find_first_not_of(kSpaces, offset), text.npos);
  }
}

TEST(Chunker, CutsAtParagraphsThenSentencesThenWords) {
  EXPECT_EQ(cut("One two three.\n\nFour five. Six seven eight.", room_for_words(6)),
            (Texts{"One two three.", "Four five. Six seven eight."}));
  EXPECT_EQ(cut("He said \"go now.\" Then J. Smith, e.g. a\nman, left.", room_for_words(10)),
            (Texts{"He said \"go now.\"", "Then J. Smith, e.g. a\nman, left."}));
  EXPECT_EQ(cut("alpha beta gamma delta", file_reservation(13)),
            (Texts{"alpha beta", "gamma delta"}));
}

TEST(Chunker, CutsChineseAtItsOwnPunctuation) {
  EXPECT_EQ(cut("他说：「走吧。」我们，就一起走了。", file_reservation(39)),
            (Texts{"他说：「走吧。」", "我们，就一起走了。"}));
}

TEST(Chunker, KeepsCodeWhole) {
  EXPECT_EQ(cut("Run it like this:\n```sh\n# first\nmake\n\nmake test\n```", room_for_words(9)),
            (Texts{"Run it like this:", "```sh\n# first\nmake\n\nmake test\n```"}));
}

TEST(Chunker, GivesEachPassageItsHeadings) {
  constexpr std::string_view kText =
      "---\ntitle: Tea\n---\nIntro\n\n# Tea #\n\n## In C#\nSteep.\n~~~\n# no\n~~~\n#hashtag\n\n"
      "Storing\n---\nDry.\n### Tins\nAirtight.\n\nCoffee\n======\nGrind.";
  EXPECT_EQ(cut(kText, room_for_words(100), &Passage::heading),
            (Texts{"", "Tea > In C#", "Tea > Storing", "Tea > Storing > Tins", "Coffee"}));
  EXPECT_EQ(cut(kText, room_for_words(100))[2], "Storing\n---\nDry.");
  EXPECT_EQ(cut(kText, room_for_words(16), &Passage::heading)[3], "Storing > Tins");
  EXPECT_EQ(must(cut_into_passages(kText, Format::kText, room_for_words(100))).size(), 1);
}

TEST(Chunker, RefusesAModelWithNoRoom) {
  EXPECT_TRUE(fails_with(cut_into_passages("模型", Format::kText, file_reservation(2)),
                         ErrorKind::kUnsupported, "too few"));
}

TEST(Documents, AreTheSameHoweverTheyWereSaved) {
  EXPECT_EQ(must(clean_document("\xEF\xBB\xBF# A\r\n\r\nb\rc\n", "a.md")), "# A\n\nb\nc\n");
  EXPECT_EQ(format_of_file("/notes/READ ME.MD"), Format::kMarkdown);
  const auto refuses = [](std::string_view bytes, std::string_view words) {
    return fails_with(clean_document(bytes, "a.md"), ErrorKind::kInvalidArgument, words);
  };
  EXPECT_TRUE(refuses({"\xFF\xFEh\0", 4}, "a.md is UTF-16"));
  EXPECT_TRUE(refuses({"a\0b", 3}, "a.md is binary"));
  EXPECT_TRUE(refuses("caf\xE9 au lait", "a.md is not valid UTF-8 at byte 3"));
}

}  // namespace
}  // namespace sedum::retrieval
