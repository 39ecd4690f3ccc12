// Text and JSON from files and from standard input. Reading counts against the memory ceiling, and
// a caller that keeps a result which may be large reserves its size.
#pragma once

#include <string>
#include <string_view>

#include "common/json.h"

namespace sedum::cli {

bool input_is_terminal();

// All of standard input, byte for byte.
std::string read_standard_input();

// How much has been read from it, including any that the memory ceiling had no room to keep.
std::size_t standard_input_bytes();

// A file, byte for byte.
std::string read_binary_file(const std::string& path);

// A text file, or standard input for "-", as clean_text leaves it.
std::string read_text_file(const std::string& path);

// Without a byte-order mark, and with plain newlines, so that the editor which saved a text makes
// no difference. Refuses what is not UTF-8; `what` names the text in the message.
std::string clean_text(std::string text, std::string_view what);

void require_utf8(const std::string& text, std::string_view what);

// `name` stands for the text in messages.
Json parse_json(const std::string& text, const std::string& name);
// A file that the user wrote, or standard input for "-".
Json read_json_file(const std::string& path);

}  // namespace sedum::cli
