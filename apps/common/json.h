// JSON as the command and the server both read and write it.
//
// What the library gives is trusted, and is read with sedum/results.hpp. What users send can be of
// any size and shape, so it is measured first, for the memory ceiling, and parsed within limits.
#pragma once

#include <cstdio>
#include <stdexcept>

#include "sedum/results.hpp"

namespace sedum {
// Keeps these names apart from the library's own, which is linked statically.
inline namespace apps {

// Text that is not UTF-8, as a path or a header may be, gets U+FFFD for its bad bytes.
std::string dump(const Json& json);
bool is_utf8(std::string_view text);
std::string base64(std::string_view bytes);

// Nesting is always limited, since copying and writing JSON recurse.
struct JsonLimits {
  bool bounds_work = false;  // Also refuse what would take long to build, as a server must.
};

// Measures JSON text, which may arrive in pieces, without parsing it.
class JsonTextSize {
 public:
  void add(std::string_view piece);
  std::size_t bytes() const { return bytes_; }
  // The most memory that it takes to parse the text, or to write the document out again.
  std::size_t parsing_bytes(JsonLimits limits) const;

 private:
  std::size_t bytes_ = 0;
  std::size_t values_ = 0;  // Keys count too.
  bool is_in_string_ = false;
  bool is_escaped_ = false;
};

// At least the memory that a parsed value holds, and at least its size as text.
std::size_t held_bytes(const Json& value);

// Its message goes after the name of the text, such as "is nested more than 100 levels deep".
struct BadJson : std::runtime_error {
  explicit BadJson(const std::string& fault, std::string parser_reason = "")
      : std::runtime_error(fault), reason(std::move(parser_reason)) {}

  std::string reason;  // For a syntax error, the parser's own words, which quote the text.
};

// These throw a BadJson.
Json parse_untrusted(std::string_view text, JsonLimits limits);
Json parse_untrusted(std::FILE* file, JsonLimits limits);

// ---- OpenAI's messages ----

// For a request or a message. A mark on one part of a message's content stands for all of it.
bool is_marked_private(const Json& object);

// An element of a message's `tool_calls`.
Json tool_call_json(const ToolCall& call, Json arguments);

}  // namespace apps
}  // namespace sedum
