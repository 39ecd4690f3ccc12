// JSON from outside, parsed within limits. Only .cc files include nlohmann/json.hpp itself.
#pragma once

#include <cmath>
#include <concepts>
#include <limits>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <string_view>
#include <utility>

#include "base/result.h"

namespace sedum {

template <typename Value, typename = void>
struct JsonConversion : nlohmann::adl_serializer<Value> {};

// The library would cast any number to any integer, which wraps, drops a fraction or is undefined.
// This throws as a value of the wrong type does.
template <std::integral Integer>
  requires(!std::same_as<Integer, bool>)
struct JsonConversion<Integer> : nlohmann::adl_serializer<Integer> {
  template <typename AnyJson>
  static void from_json(const AnyJson& json, Integer& out) {
    constexpr int kWrongType = 302;
    if (!fits(json)) {
      throw AnyJson::type_error::create(kWrongType, "a number is not whole, or is out of range",
                                        &json);
    }
    nlohmann::adl_serializer<Integer>::from_json(json, out);
  }

 private:
  template <typename AnyJson>
  static bool fits(const AnyJson& json) {
    using Limits = std::numeric_limits<Integer>;
    if (const auto* number = json.template get_ptr<const std::uint64_t*>())
      return std::in_range<Integer>(*number);
    if (const auto* number = json.template get_ptr<const std::int64_t*>())
      return std::in_range<Integer>(*number);
    if (const auto* number = json.template get_ptr<const double*>()) {
      return *number == std::trunc(*number) && *number >= static_cast<double>(Limits::min()) &&
             *number < std::ldexp(1.0, Limits::digits);
    }
    return true;  // The library itself judges the other types.
  }
};

template <template <typename, typename, typename...> class Object>
using JsonWith = nlohmann::basic_json<Object, std::vector, std::string, bool, std::int64_t,
                                      std::uint64_t, double, std::allocator, JsonConversion>;

// Keeps keys in their declared order. Look-up is linear, so it does not suit huge objects.
using Json = JsonWith<nlohmann::ordered_map>;
// Finds a key among a quarter of a million in logarithmic time.
using SortedJson = JsonWith<std::map>;

inline constexpr int kMaxJsonDepth = 128;

// Refuses text nested deeper than kMaxJsonDepth, which would overflow the stack when copied.
Status check_json_depth(std::string_view text);

// Accepts a leading byte-order mark. Errors are of kind kInvalidArgument.
Result<Json> parse_json(std::string_view text);

// For text that Sedum wrote, or has already checked. It throws if that is not JSON. Json::parse
// would compile the parser again in each layer.
Json parse_trusted_json(std::string_view text);

// Compact text. Invalid UTF-8 in strings becomes U+FFFD.
std::string dump_json(const Json& json);

}  // namespace sedum
