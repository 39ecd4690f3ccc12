// C++ wrappers for the Rust libraries that handle text: regular expressions, Jinja, Unicode and
// base64. They own the Rust handles and turn failures into Results, so that their callers need not
// use the C interface in sedum_foreign.h. An error has only the library's reason, on one line, and
// the caller adds what it was working on.
#pragma once

#include <sedum_foreign.h>

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "base/text_range.h"
#include "platform/reservation.h"

namespace sedum {

class Regex {
 public:
  static Result<Regex> compile(std::string_view pattern);

  // From left to right, without overlaps.
  Result<std::vector<TextRange>> find_all(std::string_view text) const;

 private:
  explicit Regex(sedum_foreign_regex* handle) : handle_(handle, sedum_foreign_regex_free) {}

  std::unique_ptr<sedum_foreign_regex, void (*)(sedum_foreign_regex*)> handle_;
};

// A template is not trusted. Its memory, the depth of its values and its time are all bounded.
class JinjaTemplate {
 public:
  static Result<JinjaTemplate> compile(std::string_view source);

  // `variables` is the text of a JSON object. The work's memory is reserved, and the result's is
  // the caller's to reserve. The kinds of failure are:
  //   kInvalidArgument  the template rejected these variables, or failed on them
  //   kContextFull      it exceeded its limits on a long conversation; fewer messages may work
  //   kUnsupported      it exceeded them on a short one
  //   kOutOfMemory      the memory ceiling is too low
  Result<std::string> render(std::string_view variables) const;

 private:
  JinjaTemplate(Reservation reserved, sedum_foreign_template* handle)
      : reserved_(std::move(reserved)), handle_(handle, sedum_foreign_template_free) {}

  Reservation reserved_;
  std::unique_ptr<sedum_foreign_template, void (*)(sedum_foreign_template*)> handle_;
};

// `form` is one of the forms in sedum_foreign.h, such as SEDUM_FOREIGN_NFC.
Result<std::string> normalize_unicode(std::uint32_t form, std::string_view text);
// `unit` is SEDUM_FOREIGN_GRAPHEMES or SEDUM_FOREIGN_BERT_WORDS.
Result<std::vector<TextRange>> segment(std::uint32_t unit, std::string_view text);

// What decode_base64 allocates.
inline std::size_t most_base64_bytes(std::string_view text) { return (text.size() / 4 + 1) * 3; }
// Padding is optional, and whitespace is skipped.
Result<std::string> decode_base64(std::string_view text);

}  // namespace sedum
