#include "retrieval/outline.h"

#include <random>

#include "platform/memory_budget.h"
#include "platform/reservation.h"
#include "support/testing.h"

namespace sedum::retrieval {
namespace {

using Titles = std::vector<std::string_view>;

// The innermost heading of each section that has one.
Titles titles_of(std::string_view text) {
  Titles titles;
  for (const Section& section : must(outline_markdown(text)).sections) {
    if (!section.headings.empty()) titles.push_back(section.headings.back());
  }
  return titles;
}

std::string repeat(std::string_view piece, std::size_t count) {
  std::string text;
  while (count-- > 0) text += piece;
  return text;
}

TEST(Outline, KeepsTitlesAsTheyAreWritten) {
  EXPECT_EQ(titles_of("# \\*A `b` [c](d) **é** ##\n# ##\n#\n # <i>模型</i>\n"),
            (Titles{"\\*A `b` [c](d) **é**", "<i>模型</i>"}));
}

TEST(Outline, FindsHeadingsAndCodeInsideTags) {
  EXPECT_EQ(titles_of("<Tab>\n# Linux\n```sh\n\n# comment\n```\n</Tab>\n# Mac\n"),
            (Titles{"Linux", "Mac"}));
}

TEST(Outline, TakesNoQuoteListOrLongParagraphForAHeading) {
  EXPECT_EQ(titles_of("> # Quoted\n\n- item\n---\n\nTwo\nlines\n---\n\n    # code\n"), Titles{});
}

// The parser sees a window of the text at a time, and these parts end up across its edges.
TEST(Outline, IsRightWhereverALongDocumentIsSplit) {
  for (unsigned seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    std::string text;
    std::vector<std::size_t> starts;
    std::vector<std::size_t> fence_edges;
    while (text.size() < 150'000) {
      starts.push_back(text.size());
      text += random() % 2 == 0 ? "## Title\n" : "Title\n---\n";
      const std::size_t lines = random() % (random() % 20 == 0 ? 5000 : 20);
      const std::string long_line = repeat("é", random() % 50 == 0 ? 9000 : 1) + "\n";
      if (random() % 2 == 0) {
        fence_edges.push_back(text.size());
        text += "````md\n" + repeat("# a\n```\n\n", lines) + long_line + "````";
        fence_edges.push_back(text.size());
        text += "\n";
      } else {
        text += repeat(random() % 2 == 0 ? "- item\n" : "Some words.\n", lines) + long_line + "\n";
      }
    }

    const Outline outline = must(outline_markdown(text));
    std::vector<std::size_t> found_starts;
    for (const Section& section : outline.sections) {
      ASSERT_EQ(section.headings, Titles{"Title"});
      found_starts.push_back(section.start);
    }
    std::vector<std::size_t> found_edges;
    for (const auto& [begin, end] : outline.fences)
      found_edges.insert(found_edges.end(), {begin, end});
    ASSERT_EQ(found_starts, starts);
    ASSERT_EQ(found_edges, fence_edges);
  }
}

TEST(Outline, ReservesTheSameMemoryForTheParserHoweverLongTheText) {
  const std::string text = repeat("*a* _b_\n", 20'000);
  MemoryBudget& budget = MemoryBudget::shared();
  ASSERT_TRUE(budget.set_ceiling(MemoryBudget::kAllowance + (4 << 20)).ok());
  const Result<Outline> with_room = outline_markdown(text);
  const Result<Reservation> other = Reservation::of(3 << 20);
  const Result<Outline> without_room = outline_markdown(text);
  ASSERT_TRUE(budget.set_ceiling(0).ok());
  EXPECT_TRUE(with_room.ok());
  EXPECT_TRUE(other.ok());
  EXPECT_TRUE(fails_with(without_room, ErrorKind::kOutOfMemory, "the least that would do"));
}

}  // namespace
}  // namespace sedum::retrieval
