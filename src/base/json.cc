#include "base/json.h"

#include <nlohmann/json.hpp>

namespace sedum {

Status check_json_depth(std::string_view text) {
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == ']' || c == '}') {
      --depth;
    } else if ((c == '[' || c == '{') && ++depth > kMaxJsonDepth) {
      return fail(ErrorKind::kInvalidArgument, "JSON is nested more than {} levels deep",
                  kMaxJsonDepth);
    }
  }
  return {};
}

Result<Json> parse_json(std::string_view text) {
  SEDUM_TRY(check_json_depth(text));
  try {
    return Json::parse(text);
  } catch (const Json::exception& exception) {
    // The library's messages read "[json.exception.ID] what; last read: 'any amount of input'".
    std::string_view what = exception.what();
    what.remove_prefix(what.find(' ') + 1);
    return fail(ErrorKind::kInvalidArgument, "not valid JSON ({})",
                what.substr(0, what.find("; last read")));
  }
}

std::string dump_json(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace sedum
