// Recognises documents by their names, and checks and normalises their text.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "base/result.h"

namespace sedum::retrieval {

inline constexpr std::size_t kMaxDocumentBytes = 32 << 20;
inline constexpr std::size_t kMaxSourceBytes = 4096;

enum class Format { kText, kMarkdown };

std::string_view name_of(Format format);
// Nothing for an empty name.
Result<std::optional<Format>> format_named(std::string_view name);
// By its extension, in either case. Nothing if that is not one of text.
std::optional<Format> format_of_file(std::string_view path);

Status check_document_size(std::uint64_t bytes, const std::string& source);

// Without a byte-order mark, and with plain newlines. Refuses what is too large or is not UTF-8
// text, by the name `source`.
Result<std::string> clean_document(std::string_view bytes, const std::string& source);

}  // namespace sedum::retrieval
