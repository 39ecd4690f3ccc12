// JSON from outside, parsed within limits. Only .cc files include nlohmann/json.hpp itself.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>

#include "base/result.h"

namespace sedum {

// Keeps keys in their declared order. Look-up is linear, so it does not suit huge objects.
using Json = nlohmann::ordered_json;

inline constexpr int kMaxJsonDepth = 128;

// Refuses text nested deeper than kMaxJsonDepth, which would overflow the stack when copied.
Status check_json_depth(std::string_view text);

// Accepts a leading byte-order mark. Errors are of kind kInvalidArgument.
Result<Json> parse_json(std::string_view text);

// Compact text. Invalid UTF-8 in strings becomes U+FFFD.
std::string dump_json(const Json& json);

}  // namespace sedum
