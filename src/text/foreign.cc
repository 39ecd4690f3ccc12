#include "text/foreign.h"

#include <algorithm>

#include "base/bytes.h"

namespace sedum {
namespace {

// Ends a template that never would. A message takes about a hundred units in real templates, though
// some copy the whole prompt for each message, at one unit for 64 bytes.
constexpr std::uint64_t kTemplateFuel = 20'000'000;

sedum_foreign_text borrow(std::string_view text) { return {text.data(), text.size()}; }

class Buffer {
 public:
  Buffer() = default;
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;
  ~Buffer() { sedum_foreign_buffer_free(buffer_); }

  sedum_foreign_buffer* out() { return &buffer_; }
  Bytes bytes() const { return {buffer_.data, buffer_.size}; }
  std::string text() const { return std::string(text_of(bytes())); }

  Error error(ErrorKind kind) const {
    std::string message = text();
    std::ranges::replace_if(message, [](char c) { return c == '\n' || c == '\r'; }, ' ');
    return {kind, std::move(message)};
  }

 private:
  sedum_foreign_buffer buffer_{};
};

}  // namespace

Result<Regex> Regex::compile(std::string_view pattern) {
  Buffer buffer;
  sedum_foreign_regex* handle = sedum_foreign_regex_new(borrow(pattern), buffer.out());
  if (handle == nullptr) return buffer.error(ErrorKind::kUnsupported);
  return Regex(handle);
}

Result<std::vector<TextRange>> Regex::find_all(std::string_view text) const {
  Buffer buffer;
  if (!sedum_foreign_regex_find_all(handle_.get(), borrow(text), buffer.out())) {
    return buffer.error(ErrorKind::kInvalidArgument);
  }
  static_assert(sizeof(TextRange) == 2 * sizeof(std::size_t));
  std::vector<TextRange> matches(buffer.bytes().size() / sizeof(TextRange));
  std::ranges::copy(buffer.bytes(), reinterpret_cast<std::uint8_t*>(matches.data()));
  return matches;
}

Result<JinjaTemplate> JinjaTemplate::compile(std::string_view source) {
  Buffer buffer;
  sedum_foreign_template* handle =
      sedum_foreign_template_new(borrow(source), kTemplateFuel, buffer.out());
  if (handle == nullptr) return buffer.error(ErrorKind::kUnsupported);
  return JinjaTemplate(handle);
}

Result<std::string> JinjaTemplate::render(std::string_view variables) const {
  Buffer buffer;
  if (!sedum_foreign_template_render(handle_.get(), borrow(variables), buffer.out())) {
    return buffer.error(ErrorKind::kInvalidArgument);
  }
  return buffer.text();
}

Result<std::string> normalize_unicode(std::uint32_t form, std::string_view text) {
  Buffer buffer;
  if (!sedum_foreign_normalize(form, borrow(text), buffer.out())) {
    return buffer.error(ErrorKind::kInvalidArgument);
  }
  return buffer.text();
}

}  // namespace sedum
