#include "router/cloud_request.h"

#include <nlohmann/json.hpp>

#include "constraints/rules.h"

namespace sedum::router {
namespace {

constexpr const char* kSharedKeys[] = {
    "temperature",       "top_p",    "stop",         "seed",           "presence_penalty",
    "frequency_penalty", "logprobs", "top_logprobs", "response_format"};
constexpr const char* kMessageKeys[] = {"role", "content", "name", "tool_calls", "tool_call_id"};
constexpr std::size_t kBytesInToken = 3;
constexpr std::size_t kTokensInMedium = 1000;

bool is_given(const Json& object, const char* key) {
  return object.contains(key) && !object[key].is_null();
}

void copy_keys(const Json& from, std::span<const char* const> keys, Json& to) {
  for (const char* key : keys) {
    if (is_given(from, key)) to[key] = from[key];
  }
}

// Calls `change` on the arguments of every earlier call.
template <typename Change>
void change_arguments(Json& messages, const Change& change) {
  for (Json& message : messages) {
    if (!is_given(message, "tool_calls")) continue;
    for (Json& call : message["tool_calls"]) {
      if (is_given(call, "function") && is_given(call["function"], "arguments"))
        change(call["function"]["arguments"]);
    }
  }
}

// Endpoints refuse keys that they do not know, and an empty list of calls.
Json messages_for_cloud(const Json& given) {
  Json messages = Json::array();
  for (const Json& message : given) {
    Json& kept = messages.emplace_back(Json::object());
    copy_keys(message, kMessageKeys, kept);
    if (kept.value("tool_calls", Json()).empty()) kept.erase("tool_calls");
  }
  return messages;
}

std::size_t guess_tokens(const Json& value) {
  if (!value.is_structured()) return 1 + dump_json(value).size() / kBytesInToken;
  if (value.contains("image_url") || value.contains("input_audio")) return kTokensInMedium;
  std::size_t tokens = 0;
  for (const auto& [key, item] : value.items())
    tokens += key.size() / kBytesInToken + guess_tokens(item);
  return tokens;
}

}  // namespace

bool suits_cloud(const Json& request) {
  const Json format = request.value("response_format", Json());
  const Json type = format.is_object() ? format.value("type", Json()) : Json();
  return is_given(request, "messages") && type != "regex" && type != "grammar" &&
         request.value("logit_bias", Json()).empty() &&
         request.value("ignore_eos", Json()) != true && request.value("max_tokens", Json()) != 0;
}

Result<CloudRequest> CloudRequest::from(const Json& request, const std::string& model,
                                        bool redacts) {
  CloudRequest cloud;
  Json body{{"messages", messages_for_cloud(request["messages"])}};
  copy_keys(request, kSharedKeys, body);
  if (is_given(body, "response_format") && body["response_format"]["type"] == "json_schema") {
    body["response_format"]["json_schema"].emplace("name", "answer");
  }
  if (is_given(body, "top_logprobs")) body["logprobs"] = true;
  SEDUM_ASSIGN(const Json tools, check_tools(request.value("tools", Json())));
  for (const Json& tool : tools) cloud.tool_names.insert(tool["function"]["name"]);
  if (!tools.empty()) {
    body["tools"] = tools;
    copy_keys(request, std::array{"tool_choice", "parallel_tool_calls"}, body);
  }

  if (redacts) {
    // As an object, so that an escape cannot disguise a value, nor a placeholder break the JSON.
    change_arguments(body["messages"], [](Json& arguments) {
      if (!arguments.is_string()) return;
      Result<Json> parsed = parse_json(arguments.get_ref<const std::string&>());
      if (parsed.ok() && parsed->is_object()) arguments = *std::move(parsed);
    });
    SEDUM_TRY(cloud.redaction.hide(body));
  }
  change_arguments(body["messages"], [](Json& arguments) {
    if (!arguments.is_string()) arguments = dump_json(arguments);
  });
  cloud.prompt_tokens = guess_tokens(body);
  if (is_given(request, "max_tokens")) cloud.max_tokens = request["max_tokens"];

  if (!model.empty()) body["model"] = model;
  body["stream"] = true;
  body["stream_options"] = {{"include_usage", true}};
  cloud.body_without_limit = dump_json(body);
  return cloud;
}

std::string CloudRequest::body(std::size_t limit) const {
  if (limit == 0) return body_without_limit;
  return formatted(R"({{"max_completion_tokens":{},{})", limit,
                   std::string_view(body_without_limit).substr(1));
}

}  // namespace sedum::router
