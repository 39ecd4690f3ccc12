// Requests with what their replies should be: an app's own, or the built-in exercises.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "text/chat_messages.h"

namespace sedum::router {

struct Example {
  std::string name;      // Its `id`, or its line.
  std::string request;   // The library's JSON, without sampling.
  std::string question;  // The last message, in which any options are listed.
  bool has_tools = false;
  std::uint64_t tools_checksum = 0;
  std::uint32_t kind = 0;  // A checksum of that key.
  std::vector<std::string> answers;
  bool is_list = false;               // As the answers were given.
  std::vector<std::string> includes;  // Each of these may have alternatives, between bars.
  std::vector<std::string> excludes;
  SharedJson calls;                 // An array, if the calls are to be checked.
  std::optional<bool> needs_cloud;  // A label, in place of all those.
  bool cloud_is_right = true;
};

Result<Example> read_example(const Json& line);
// One JSON object a line.
Result<std::vector<Example>> read_examples(std::string_view text);

}  // namespace sedum::router
