// An app's own requests with their right answers, and telling whether a reply gives one.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/json.h"

namespace sedum::router {

struct Example {
  std::string name;      // Its `id`, or its line.
  std::string request;   // The library's JSON, without sampling or a length.
  std::string question;  // The last message, in which any options are listed.
  std::vector<std::string> answers;
  bool is_list = false;             // As the answers were given.
  std::optional<bool> needs_cloud;  // A label, in place of answers.
  bool cloud_is_right = true;
};

// One JSON object a line.
Result<std::vector<Example>> read_examples(std::string_view text);

// A letter must be the first option that the reply picks, a number the last that it states, and any
// other answer must be among its words.
bool is_right(const Example& example, std::string_view reply);

}  // namespace sedum::router
