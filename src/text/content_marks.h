// Follows content through a template, which may trim, slice, join or quote it. Each character that
// must stay content is followed by a mark: a character that occurs nowhere else in the input. A
// pair of brackets around the text would not survive a template that cuts between them.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "base/result.h"
#include "base/text_range.h"
#include "text/prompt.h"

namespace sedum {

class ContentMarks {
 public:
  // `input` is all the text that the template will be given.
  static Result<ContentMarks> choose(std::string_view input);

  // `ranges` are in order, and do not overlap.
  std::string mark(std::string_view text, std::span<const TextRange> ranges) const;
  // Removes the marks from what the template wrote.
  Prompt read(std::string_view rendered) const;

 private:
  explicit ContentMarks(char32_t character);

  std::string mark_;
  std::string escaped_;  // As tojson(ensure_ascii=true) writes it.
};

}  // namespace sedum
