#include "speech/speech_request.h"

#include <nlohmann/json.hpp>

#include "base/ascii.h"
#include "base/json.h"

namespace sedum::speech {
namespace {

constexpr std::size_t kMaxPromptBytes = 64 << 10;

Status read_key(const std::string& key, const Json& value, SpeechRequest& request) {
  const auto must_be = [&](std::string_view wanted) {
    return fail(ErrorKind::kInvalidArgument, "`{}` must be {}", key, wanted);
  };
  for (const auto& [name, flag] : {std::pair("translate", &request.translates),
                                   std::pair("timestamps", &request.wants_timestamps),
                                   std::pair("partials", &request.wants_partials),
                                   std::pair("private", &request.is_private)}) {
    if (key != name) continue;
    if (!value.is_boolean()) return must_be("true or false");
    *flag = value;
    return {};
  }
  if (key == "language") {
    if (!value.is_string()) return must_be("a code such as en");
    // A tag such as en-GB names the language first.
    const std::string tag = lower_case(value.get<std::string>());
    request.language = tag == "auto" ? "" : tag.substr(0, tag.find_first_of("-_"));
  } else if (key == "prompt") {
    if (!value.is_string() || value.get_ref<const std::string&>().size() > kMaxPromptBytes)
      return must_be("text of up to 64 KiB");
    request.prompt = value;
  } else if (key == "pause") {
    if (!value.is_number() || value < 0.1 || value > 10) return must_be("from 0.1 to 10 seconds");
    request.pause = value;
  } else if (key == "route") {
    if (value != "auto" && value != "local" && value != "cloud")
      return must_be("auto, local or cloud");
    if (value != "auto")
      request.route = value == "local" ? RoutePolicy::kLocal : RoutePolicy::kCloud;
  } else if (key == "min_confidence") {
    if (!value.is_number() || value < 0 || value > 1) return must_be("a number from 0 to 1");
    request.min_confidence = value;
  } else {
    return fail(ErrorKind::kInvalidArgument, "the request has the unknown key `{:.60}`", key);
  }
  return {};
}

}  // namespace

Result<SpeechRequest> SpeechRequest::parse(std::string_view json) {
  SEDUM_ASSIGN(const Json keys, parse_json(json.empty() ? "{}" : json));
  if (!keys.is_object())
    return fail(ErrorKind::kInvalidArgument, "the request must be a JSON object");
  SpeechRequest request;
  for (const auto& [key, value] : keys.items()) {
    if (!value.is_null()) SEDUM_TRY(read_key(key, value, request));
  }
  if (request.is_private && request.route == RoutePolicy::kCloud) {
    return fail(ErrorKind::kInvalidArgument, "`route` is \"cloud\", but the request is private");
  }
  return request;
}

}  // namespace sedum::speech
