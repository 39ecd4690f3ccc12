#pragma once

#include <nlohmann/json.hpp>
#include <string>

namespace sedum::cli {

using Json = nlohmann::ordered_json;

// One line on standard output. A path that is not UTF-8 gets U+FFFD for its bad bytes.
void print_json(const Json& json);

// A file that the user wrote, or standard input for "-".
Json read_json_file(const std::string& path);

}  // namespace sedum::cli
