// The steps that come before a tokenizer's model: normalizing text, and cutting it into words.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "foreign/text.h"
#include "text/prompt.h"
#include "text/tables.h"

namespace sedum {

// A tables::Step that holds its own strings.
struct StepSpec {
  tables::StepKind kind;
  std::uint32_t option = 0;
  std::uint32_t flags = 0;
  std::string pattern;
  std::string text;
};

class Pipeline {
 public:
  using WordSink = std::function<Status(std::string_view word)>;

  static Result<Pipeline> compile(std::vector<StepSpec> specs);
  static Result<Pipeline> open(const tables::View& view, std::span<const tables::Step> steps);

  // Runs a normalizer. Output that derives from a message's content stays marked as content.
  Result<Prompt> normalize(Prompt text) const;

  // Runs a pre-tokenizer. `at_start` says that nothing precedes `text`, not even an added token.
  Status split(std::string_view text, bool at_start, const WordSink& sink) const {
    return split_from(0, text, at_start, sink);
  }

 private:
  struct Step : StepSpec {
    std::optional<Regex> regex;

    Result<std::vector<TextRange>> matches(std::string_view input) const;
    Result<std::vector<TextRange>> cut(std::string_view input) const;
    Result<std::string> convert(std::string_view input) const;
    Result<Prompt> convert_spans(const Prompt& input) const;
    Result<Prompt> rewrite(const Prompt& input, bool at_start) const;
  };

  Status split_from(std::size_t index, std::string_view text, bool at_start,
                    const WordSink& sink) const;

  std::vector<Step> steps_;
};

}  // namespace sedum
