#include "retrieval/chunker.h"

#include <algorithm>

#include "base/utf8.h"
#include "retrieval/outline.h"

namespace sedum::retrieval {
namespace {

// A tokenizer may make one token of any amount of white space, or of any unknown word.
constexpr std::size_t kMaxBytesPerToken = 12;
// Headings may take a quarter of a passage's tokens.
constexpr std::size_t kHeadingDivisor = 4;
// A passage is never cut to less than a quarter of what would fit, however good the boundary.
constexpr std::size_t kShortestDivisor = 4;

// From the worst place for a cut to the best.
enum class Boundary { kCharacter, kWord, kClause, kLine, kSentence, kCodeParagraph, kBlock };

bool ends_with_any(std::string_view text, std::initializer_list<std::string_view> endings) {
  return std::ranges::any_of(endings, [&](std::string_view each) { return text.ends_with(each); });
}

// The bytes of the closing quote or bracket that ends the text, or zero.
std::size_t closer_size(std::string_view text) {
  if (ends_with_any(text, {"\"", "'", ")", "]", "*"})) return 1;
  return ends_with_any(text, {"”", "’", "」", "』", "）"}) ? 3 : 0;
}

std::string_view without_closers(std::string_view text) {
  constexpr int kMaxClosers = 3;
  for (int count = 0; count < kMaxClosers; ++count) text.remove_suffix(closer_size(text));
  return text;
}

// Chinese and Japanese put no space after their punctuation.
Boundary boundary_without_space(std::string_view before, std::string_view after) {
  if (static_cast<unsigned char>(before.back()) < 0x80) return Boundary::kCharacter;
  if (closer_size(after.substr(0, first_character(after).size)) > 0) return Boundary::kCharacter;
  if (ends_with_any(without_closers(before), {"。", "！", "？"})) return Boundary::kSentence;
  return ends_with_any(before, {"，", "、", "；", "："}) ? Boundary::kClause : Boundary::kCharacter;
}

Boundary boundary_in_prose(std::string_view before, std::string_view gap, std::string_view after) {
  const bool continues = after.empty() || (after[0] >= 'a' && after[0] <= 'z');
  // An initial, or the number of an item in a list.
  const bool is_label = before.size() >= 3 && before.back() == '.' &&
                        kSpaces.find(before[before.size() - 3]) != kSpaces.npos;
  if (!continues && !is_label &&
      ends_with_any(without_closers(before), {".", "!", "?", "。", "！", "？", "।", "؟"})) {
    return Boundary::kSentence;
  }
  if (gap.find('\n') != gap.npos) {
    const bool is_item =
        after.starts_with("- ") || after.starts_with("* ") || after.starts_with('|');
    return is_item ? Boundary::kSentence : Boundary::kLine;
  }
  return ends_with_any(before, {",", ";", ":"}) ? Boundary::kClause : Boundary::kWord;
}

class Chunker {
 public:
  Chunker(std::string_view text, Outline outline, const TokenRoom& room)
      : text_(text), room_(room), outline_(std::move(outline)) {}

  Result<std::vector<Passage>> cut(const AdmitPassage& admit) {
    std::vector<Passage> passages;
    const std::vector<Section>& sections = outline_.sections;
    for (std::size_t index = 0; index < sections.size(); ++index) {
      const std::size_t end =
          index + 1 < sections.size() ? sections[index + 1].start : text_.size();
      SEDUM_ASSIGN(const std::string heading, fitted_heading(sections[index].headings));
      for (std::size_t start = skip_spaces(sections[index].start); start < end;) {
        SEDUM_ASSIGN(Passage passage, longest_passage(heading, start, end));
        passage.first_line = line_at(start);
        passage.last_line = line_at(start + passage.text.size());
        start = skip_spaces(start + passage.text.size());
        if (!admit || admit(passage)) passages.push_back(std::move(passage));
      }
    }
    return passages;
  }

 private:
  std::size_t skip_spaces(std::size_t offset) const {
    return std::min(text_.find_first_not_of(kSpaces, offset), text_.size());
  }

  bool starts_character(std::size_t offset) const {
    return offset == text_.size() || (text_[offset] & 0xC0) != 0x80;
  }

  // Offsets must be asked for in order.
  std::int64_t line_at(std::size_t offset) {
    line_ += std::count(text_.begin() + counted_, text_.begin() + offset, '\n');
    counted_ = offset;
    return line_;
  }

  // The outermost headings are dropped until the rest fit.
  Result<std::string> fitted_heading(const std::vector<std::string_view>& headings) const {
    const std::size_t max_tokens = room_.tokens / kHeadingDivisor;
    std::string fitted;
    for (std::size_t depth = headings.size(); depth > 0; --depth) {
      const std::string_view outer = headings[depth - 1];
      if (outer.size() + fitted.size() > max_tokens * kMaxBytesPerToken) break;
      std::string longer = std::string(outer) + (fitted.empty() ? "" : " > ") + fitted;
      SEDUM_ASSIGN(const std::size_t tokens, room_.count(longer));
      if (tokens > max_tokens) break;
      fitted = std::move(longer);
    }
    return fitted;
  }

  // Tokens are not in proportion to bytes, and a cut can add one, so every candidate is tokenized.
  Result<Passage> longest_passage(const std::string& heading, std::size_t start,
                                  std::size_t section_end) const {
    const std::size_t min_size = first_character(text_.substr(start)).size;
    std::size_t size = std::min(section_end - start, room_.tokens * kMaxBytesPerToken);
    bool is_at_boundary = start + size == section_end;
    while (true) {
      size = std::max(size, min_size);
      while (!starts_character(start + size)) --size;
      Passage passage{std::string(trimmed(text_.substr(start, size))), heading};
      SEDUM_ASSIGN(const std::size_t tokens, room_.count(passage.with_heading()));
      if (tokens <= room_.tokens) {
        if (std::exchange(is_at_boundary, true)) return passage;
        size = best_boundary(start + std::max(size / kShortestDivisor, min_size), start + size) -
               start;
      } else if (size > min_size) {
        size = size * room_.tokens / tokens;
        is_at_boundary = false;
      } else {
        return fail(ErrorKind::kUnsupported, "the model's {} tokens are too few for a passage",
                    room_.tokens);
      }
    }
  }

  // The offset of the best kind of boundary in the range, and of those the last.
  std::size_t best_boundary(std::size_t first, std::size_t last) const {
    std::pair best(Boundary::kCharacter, last);
    for (std::size_t offset = first; offset <= last; ++offset) {
      const bool follows_space = kSpaces.find(text_[offset - 1]) != kSpaces.npos;
      if (follows_space || !starts_character(offset)) continue;
      best = std::max(best, std::pair(boundary_at(offset), offset));
    }
    return best.second;
  }

  bool is_in_fence(std::size_t offset) const {
    const auto fence = std::ranges::upper_bound(outline_.fences, offset, {}, &TextRange::end);
    return fence != outline_.fences.end() && fence->begin <= offset;
  }

  // The character before `offset` must not be a space.
  Boundary boundary_at(std::size_t offset) const {
    const std::size_t next = skip_spaces(offset);
    const std::string_view before = text_.substr(0, offset);
    const std::string_view gap = text_.substr(offset, next - offset);
    const std::string_view after = text_.substr(next);
    if (after.empty()) return Boundary::kBlock;
    if (gap.empty()) return boundary_without_space(before, after);

    const auto newlines = std::ranges::count(gap, '\n');
    const bool leaves_code = is_in_fence(offset - 1);
    if (leaves_code != is_in_fence(next)) return Boundary::kBlock;
    if (!leaves_code)
      return newlines > 1 ? Boundary::kBlock : boundary_in_prose(before, gap, after);
    return newlines > 1    ? Boundary::kCodeParagraph
           : newlines == 1 ? Boundary::kSentence
                           : Boundary::kWord;
  }

  std::string_view text_;
  const TokenRoom& room_;
  Outline outline_;
  std::int64_t line_ = 1;
  std::size_t counted_ = 0;
};

}  // namespace

Result<std::vector<Passage>> cut_into_passages(std::string_view text, Format format,
                                               const TokenRoom& room, const AdmitPassage& admit) {
  Outline outline;
  if (format == Format::kMarkdown) {
    SEDUM_ASSIGN(outline, outline_markdown(text));
  }
  return Chunker(text, std::move(outline), room).cut(admit);
}

}  // namespace sedum::retrieval
