#include "json.h"

#include "failure.h"
#include "input.h"
#include "output.h"

namespace sedum::cli {

void print_json(const Json& json) {
  print(json.dump(-1, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) + "\n");
}

Json read_json_file(const std::string& path) {
  // Copying and writing JSON recurse, so a deep enough file would overflow the stack.
  constexpr int kMaxDepth = 100;
  const auto limit_depth = [&](int depth, Json::parse_event_t, Json&) {
    if (depth > kMaxDepth) throw Failure("{} is nested more than {} deep", path, kMaxDepth);
    return true;
  };
  try {
    return Json::parse(read_text_file(path), limit_depth);
  } catch (const Json::exception& error) {
    // The reason follows the library's own code for it, in brackets, and may quote a whole line.
    constexpr std::size_t kMaxReasonSize = 200;
    const std::string_view reason = error.what();
    throw Failure("{} is not valid JSON: {}", path,
                  reason.substr(reason.find("] ") + 2, kMaxReasonSize));
  }
}

}  // namespace sedum::cli
