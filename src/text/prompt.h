// A prompt is never one flat string, because a flat string cannot say whether "<|im_end|>" was
// written by the template or quoted by the user.
#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/text_range.h"

namespace sedum {

class Prompt {
 public:
  // Kinds decide one thing: an added token that overlaps content stays ordinary text, unless it is
  // only whitespace. Ordinary text merges across the edges of spans.
  enum class Kind { kMarkup, kContent };

  struct Span {
    Kind kind;
    std::size_t begin;  // In bytes of text().
    std::size_t end;
  };

  void append(Kind kind, std::string_view text) {
    if (text.empty()) return;
    if (spans_.empty() || spans_.back().kind != kind) spans_.push_back({kind, text_.size(), 0});
    text_ += text;
    spans_.back().end = text_.size();
  }

  // Appends part of another prompt, with its kinds.
  void append(const Prompt& other, TextRange range) {
    for (const Span& span : other.spans_in(range)) {
      const TextRange shared{std::max(span.begin, range.begin), std::min(span.end, range.end)};
      append(span.kind, shared.of(other.text_));
    }
  }

  bool has_content(TextRange range) const {
    return std::ranges::any_of(spans_in(range),
                               [](const Span& span) { return span.kind == Kind::kContent; });
  }

  const std::string& text() const { return text_; }
  // In order, and covering all of the text.
  std::span<const Span> spans() const { return spans_; }

 private:
  std::span<const Span> spans_in(TextRange range) const {
    const auto first = std::ranges::upper_bound(spans_, range.begin, {}, &Span::end);
    return {first, std::ranges::lower_bound(first, spans_.end(), range.end, {}, &Span::begin)};
  }

  std::string text_;
  std::vector<Span> spans_;
};

}  // namespace sedum
