#include "base/json.h"

#include <array>
#include <nlohmann/json.hpp>

namespace sedum {

namespace {

// Keeping keys in order makes an object cost the square of its size. This is about a second.
constexpr std::uint64_t kMaxKeyComparisons = std::uint64_t{1} << 28;

// Checks the depth, and returns how many comparisons of keys an ordered parse would make.
Result<std::uint64_t> measure_json(std::string_view text) {
  std::array<std::uint64_t, kMaxJsonDepth + 1> keys{};
  std::uint64_t comparisons = 0;
  int depth = 0;
  bool in_string = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      in_string = !in_string;
    } else if (in_string) {
      if (c == '\\') ++i;
    } else if (c == ':') {
      comparisons += keys[depth]++;
    } else if ((c == ']' || c == '}') && depth > 0) {
      keys[depth--] = 0;
    } else if ((c == '[' || c == '{') && ++depth > kMaxJsonDepth) {
      return fail(ErrorKind::kInvalidArgument, "JSON is nested more than {} levels deep",
                  kMaxJsonDepth);
    }
  }
  return comparisons;
}

}  // namespace

Status check_json_depth(std::string_view text) {
  SEDUM_TRY(measure_json(text));
  return {};
}

Result<Json> parse_json(std::string_view text) {
  SEDUM_ASSIGN(const std::uint64_t comparisons, measure_json(text));
  if (comparisons > kMaxKeyComparisons) {
    return fail(ErrorKind::kInvalidArgument,
                "JSON objects are too large; the limit is about 23,000 keys in one");
  }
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

Json parse_trusted_json(std::string_view text) { return Json::parse(text); }

std::string dump_json(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace sedum
