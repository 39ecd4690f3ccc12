#include "retrieval/documents.h"

#include "base/ascii.h"
#include "base/utf8.h"

namespace sedum::retrieval {

std::string_view name_of(Format format) { return format == Format::kText ? "text" : "markdown"; }

Result<std::optional<Format>> format_named(std::string_view name) {
  if (name.empty()) return std::nullopt;
  for (const Format format : {Format::kText, Format::kMarkdown}) {
    if (name == name_of(format)) return format;
  }
  return fail(ErrorKind::kInvalidArgument,
              "the format `{:.60}` is unknown; choose text or markdown", name);
}

std::optional<Format> format_of_file(std::string_view path) {
  const std::string lowered = lower_case(path);
  for (const char* extension : {".md", ".markdown", ".mdx"}) {
    if (lowered.ends_with(extension)) return Format::kMarkdown;
  }
  for (const char* extension : {".txt", ".text", ".rst"}) {
    if (lowered.ends_with(extension)) return Format::kText;
  }
  return std::nullopt;
}

Status check_document_size(std::uint64_t bytes, const std::string& source) {
  if (bytes <= kMaxDocumentBytes) return {};
  return fail(ErrorKind::kUnsupported, "{} is larger than the limit of {} bytes", source,
              kMaxDocumentBytes);
}

Result<std::string> clean_document(std::string_view bytes, const std::string& source) {
  SEDUM_TRY(check_document_size(bytes.size(), source));
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    return fail(ErrorKind::kInvalidArgument, "{} is UTF-16; save it as UTF-8", source);
  }
  if (bytes.find('\0') != bytes.npos) {
    return fail(ErrorKind::kInvalidArgument, "{} is binary; only UTF-8 text can be added", source);
  }
  SEDUM_TRY(check_utf8(bytes, source));
  return with_plain_newlines(bytes);
}

}  // namespace sedum::retrieval
