#include "text/content_marks.h"

#include <algorithm>
#include <charconv>
#include <vector>

#include "base/utf8.h"

namespace sedum {
namespace {

// CJK Extension B: rare, printable, without case and not whitespace, so filters leave it alone.
constexpr char32_t kFirstMark = 0x20000;
constexpr char32_t kLastMark = 0x2A6DF;

// The character at the start of `text` if it lies past U+FFFF, raw or escaped; otherwise zero.
char32_t supplementary_character(std::string_view text) {
  if (text.size() >= 4 && text[0] == '\xF0') {
    return (text[1] & 0x3F) << 12 | (text[2] & 0x3F) << 6 | (text[3] & 0x3F);
  }
  // Its backslashes are doubled in JSON text, so the second may come one byte later.
  if (text.size() < 13 || !text.starts_with("\\ud8")) return 0;
  const char* second = text.data() + (text[7] == '\\' ? 9 : 8);
  unsigned high = 0;
  unsigned low = 0;
  std::from_chars(text.data() + 2, text.data() + 6, high, 16);
  std::from_chars(second, second + 4, low, 16);
  return 0x10000 + ((high & 0x3FF) << 10 | (low & 0x3FF));
}

}  // namespace

ContentMarks::ContentMarks(char32_t character)
    : mark_{'\xF0', static_cast<char>(0x80 | character >> 12),
            static_cast<char>(0x80 | (character >> 6 & 0x3F)),
            static_cast<char>(0x80 | (character & 0x3F))},
      escaped_(formatted("\\u{:04x}\\u{:04x}", 0xD800U + ((character - 0x10000) >> 10),
                         0xDC00U + (character & 0x3FF))) {}

Result<ContentMarks> ContentMarks::choose(std::string_view input) {
  std::vector<bool> taken(kLastMark - kFirstMark + 1);
  for (std::size_t offset = 0; offset < input.size(); ++offset) {
    const char32_t character = supplementary_character(input.substr(offset));
    if (character >= kFirstMark && character <= kLastMark) taken[character - kFirstMark] = true;
  }
  for (char32_t character = kLastMark; character >= kFirstMark; --character) {
    if (!taken[character - kFirstMark]) return ContentMarks(character);
  }
  return fail(ErrorKind::kInvalidArgument,
              "the messages use all {} characters of CJK Extension B; leave one out", taken.size());
}

std::string ContentMarks::mark(std::string_view text, std::span<const TextRange> ranges) const {
  std::string marked;
  std::size_t done = 0;
  for (const TextRange& range : ranges) {
    marked += TextRange{done, std::max(done, range.begin)}.of(text);
    for (done = std::max(done, range.begin); done < range.end;) {
      const std::size_t size = first_character(text.substr(done)).size;
      marked += text.substr(done, size);
      marked += mark_;
      done += size;
    }
  }
  marked += text.substr(done);
  return marked;
}

Prompt ContentMarks::read(std::string_view rendered) const {
  Prompt prompt;
  std::size_t done = 0;
  for (std::size_t offset = 0; offset < rendered.size();) {
    const std::string_view rest = rendered.substr(offset);
    const bool raw = rest.starts_with(mark_);
    if (!raw && !rest.starts_with(escaped_)) {
      ++offset;
      continue;
    }
    // The start of the character before the mark, unless the template has cut that off.
    std::size_t last = offset > done ? offset - 1 : offset;
    while (last > done && (rendered[last] & 0xC0) == 0x80) --last;
    prompt.append(Prompt::Kind::kMarkup, TextRange{done, last}.of(rendered));
    prompt.append(Prompt::Kind::kContent, TextRange{last, offset}.of(rendered));
    offset += raw ? mark_.size() : escaped_.size();
    done = offset;
  }
  prompt.append(Prompt::Kind::kMarkup, rendered.substr(done));
  return prompt;
}

}  // namespace sedum
