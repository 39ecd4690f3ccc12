#include "router/cloud_request.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/json_size.h"
#include "chat/request_images.h"
#include "constraints/request_parts.h"
#include "router/cloud_messages.h"

namespace sedum::router {
namespace {

constexpr const char* kSharedKeys[] = {
    "temperature",       "top_p",    "seed",         "presence_penalty",
    "frequency_penalty", "logprobs", "top_logprobs", "response_format",
    "reasoning_effort"};
constexpr std::size_t kBytesInToken = 3;
constexpr std::size_t kTokensInPicture = 1000;
constexpr std::size_t kMostStopStringsSent = 4;  // OpenAI's limit.

void copy_keys(const Json& from, std::span<const char* const> keys, Json& to) {
  for (const char* key : keys) {
    if (!field(from, key).is_null()) to[key] = from[key];
  }
}

struct BodySize {
  std::size_t bytes = 0;  // As text, at most.
  std::size_t values = 0;
  std::size_t tokens = 0;  // A generous guess.
};

void measure(const Json& value, BodySize& size) {
  constexpr std::size_t kLongestEscape = 6;
  constexpr std::size_t kLongestNumber = 26;
  const auto add_text = [&](std::string_view text) {
    const auto escapes = std::ranges::count_if(
        text, [](unsigned char letter) { return letter < ' ' || letter == '"' || letter == '\\'; });
    size.bytes += text.size() + kLongestEscape * (escapes + 1);
    size.tokens += text.size() / kBytesInToken;
  };
  ++size.values;
  size.bytes += kLongestNumber;
  if (value.is_string()) add_text(value.get_ref<const std::string&>());
  if (!value.is_structured()) {
    ++size.tokens;
    return;
  }
  const std::size_t tokens_before = size.tokens;
  for (const auto& [key, item] : value.items()) {
    add_text(key);
    measure(item, size);
  }
  if (field(value, "type") == "image_url") size.tokens = tokens_before + kTokensInPicture;
}

// Whether it names an image by a handle, which means nothing to anyone else.
bool has_handle(const Json& value) {
  if (value.is_string()) return value.get_ref<const std::string&>().starts_with(Image::kScheme);
  return value.is_structured() && std::any_of(value.begin(), value.end(), has_handle);
}

bool has_image_handle(const Json& message) {
  return has_image(message) && has_handle(message["content"]);
}

// A cloud that enforced these could not write a placeholder, and would invent an address or a
// number instead. They become advice, and are checked once the secrets are back.
void allow_placeholders(Json& schema) {
  if (!schema.is_structured()) return;
  for (Json& part : schema) allow_placeholders(part);
  if (field(schema, "type").is_null() || schema["type"].is_object()) return;
  for (const char* key : {"pattern", "format"}) {
    const Json rule = field(schema, key);
    const bool may_bar = std::string_view(key) == "pattern"
                             ? rule.is_string()
                             : rule == "email" || rule == "idn-email";
    if (!may_bar) continue;
    schema.erase(key);
    const Json& old = field(schema, "description");
    schema["description"] = formatted(
        "{}({}: {}, or else a placeholder in square brackets from the conversation)",
        old.is_string() ? old.get<std::string>() + ' ' : "", key, rule.get<std::string>());
  }
}

// Anthropic's compatible API ignores `response_format`, and OpenAI's wants to be told of JSON.
void describe_format(Json& body) {
  const Json& format = body["response_format"];
  const Json& schema = field(field(format, "json_schema"), "schema");
  add_instruction(
      body["messages"],
      formatted(
          "{} only with {}, with no code fence or other text{}",
          body.contains("tools") ? "Unless you call a tool, answer" : "Answer",
          schema.is_null() ? "a JSON object" : "JSON",
          schema.is_null() ? "." : ". It must satisfy this JSON Schema: " + dump_json(schema)));
}

Status add_options(const Json& request, Json& body) {
  copy_keys(request, kSharedKeys, body);
  const Json type = field(field(body, "response_format"), "type");
  if (type == "text") body.erase("response_format");
  if (type == "json_schema") body["response_format"]["json_schema"].emplace("name", "answer");
  // Zero is what an endpoint assumes, and some refuse even that.
  for (const char* key : {"top_logprobs", "presence_penalty", "frequency_penalty"}) {
    if (field(body, key) == 0) body.erase(key);
  }
  if (body.contains("top_logprobs")) body["logprobs"] = true;
  SEDUM_ASSIGN(Json tools, check_tools(field(request, "tools")));
  if (tools.empty()) return {};
  body["tools"] = std::move(tools);
  copy_keys(request, std::array{"tool_choice", "parallel_tool_calls"}, body);
  return {};
}

void add_property_names(const Json& schema, Json& answer) {
  if (!schema.is_structured()) return;
  if (const Json& properties = field(schema, "properties"); properties.is_object()) {
    for (const auto& [name, property] : properties.items()) answer[name] = nullptr;
  }
  for (const Json& part : schema) add_property_names(part, answer);
}

std::string answer_with_every_key(const Json& schema) {
  Json answer = Json::object();
  add_property_names(schema, answer);
  return dump_json(answer);
}

// The validator reads only as much of a schema as an answer needs, so each is given one to judge.
Status check_schemas(const Json& request) {
  const auto try_answer = [](const Json& asked, const Json& done) -> Status {
    SEDUM_ASSIGN(const AnswerCheck check, AnswerCheck::from(asked));
    const Status status = check.check(done);
    return status.ok() || status.error().kind == ErrorKind::kInvalidAnswer ? Status() : status;
  };
  SEDUM_TRY(AnswerCheck::from(request));
  SEDUM_TRY(try_answer({{"response_format", field(request, "response_format")}},
                       {{"finish_reason", "stop"},
                        {"text", answer_with_every_key(field(request, "response_format"))}}));
  SEDUM_ASSIGN(const Json tools, check_tools(field(request, "tools")));
  for (const Json& tool : tools) {
    const Json call{{"name", tool["function"]["name"]}, {"arguments", answer_with_every_key(tool)}};
    SEDUM_TRY(try_answer({{"tools", Json::array({tool})}}, {{"tool_calls", Json::array({call})}}));
  }
  return {};
}

}  // namespace

bool suits_cloud(const Json& request) {
  const Json& type = field(field(request, "response_format"), "type");
  const Json& messages = field(request, "messages");
  return messages.is_array() && std::none_of(messages.begin(), messages.end(), has_image_handle) &&
         type != "regex" && type != "grammar" && field(request, "logit_bias").empty() &&
         field(request, "ignore_eos") != true && field(request, "max_tokens") != 0;
}

Status check_well_formed(const Json& request, const Model& model) {
  // With one token for a prompt, the device's parser checks the options and needs no template.
  Json options{{"prompt", Json::array({0})}};
  for (const auto& [key, value] : request.items()) {
    if (value.is_null()) continue;
    const bool is_for_template =
        is_listed(key, " messages tools tool_choice response_format ") ||
        (key == "chat_template_kwargs" && value.is_object()) ||
        (key == "truncation" && value == "auto") ||
        (key == "reasoning_effort" && value.is_string() &&
         is_listed(value.get<std::string>(), " none minimal low medium high xhigh "));
    if (key == "prompt")
      return fail(ErrorKind::kInvalidArgument, "the request needs one of `messages` and `prompt`");
    if (!is_for_template) options[key] = value;
  }
  SEDUM_TRY(parse_request(dump_json(options), model, 1, {}));
  SEDUM_TRY(check_messages(field(request, "messages")));
  return check_schemas(request);
}

Result<CloudRequest> CloudRequest::from(std::string_view request_json, const std::string& model,
                                        bool redacts) {
  CloudRequest cloud;
  SEDUM_TRY(cloud.room_.grow_to(measure_json_text(request_json).parsing_bytes));
  SEDUM_ASSIGN(Json request, parse_json(request_json));
  SEDUM_ASSIGN(cloud.check, AnswerCheck::from(request));
  if (!field(request, "max_tokens").is_null()) cloud.max_tokens = request["max_tokens"];
  // Iterating over a lone string visits that string.
  for (const Json& stop : field(request, "stop")) cloud.stop.push_back(stop);

  cloud.body_ = std::make_shared<Json>();
  Json& body = *cloud.body_;
  SEDUM_ASSIGN(body["messages"], messages_for_cloud(std::move(request["messages"]), cloud.room_));
  SEDUM_TRY(add_options(request, body));
  if (body.contains("tools")) {
    SEDUM_ASSIGN(const ToolChoice choice,
                 parse_tool_choice(body["tools"], field(body, "tool_choice")));
    cloud.needs_call = choice.needs_call;
  }
  if (!cloud.stop.empty()) body["stop"] = cloud.stop;
  request = nullptr;

  if (redacts) SEDUM_TRY(cloud.redaction.hide(body));
  if (cloud.redaction.has_hidden()) {
    for (const char* key : {"tools", "response_format"}) {
      if (body.contains(key)) allow_placeholders(body[key]);
    }
  }
  // Sedum looks for them itself. The cloud might find one inside a placeholder.
  if (cloud.redaction.has_hidden() || cloud.stop.size() > kMostStopStringsSent) body.erase("stop");
  write_arguments(body["messages"]);
  cloud.has_format = body.contains("response_format");
  if (cloud.has_format) describe_format(body);

  BodySize size;
  measure(body, size);
  cloud.prompt_tokens = size.tokens;
  cloud.body_bytes_ = size.bytes;
  // The schemas are kept for the check too.
  constexpr std::size_t kBytesPerValue = 128;
  cloud.room_.shrink_to(size.bytes + size.values * kBytesPerValue);

  if (!model.empty()) body["model"] = model;
  body["stream"] = true;
  body["stream_options"] = {{"include_usage", true}};
  return cloud;
}

Result<RequestBody> CloudRequest::body(const Dialect& dialect, std::size_t limit) {
  // A string that is growing has its old bytes, and room for twice as many.
  constexpr std::size_t kCopiesWhileWriting = 3;
  RequestBody body;
  SEDUM_TRY(body.room.grow_to(kCopiesWhileWriting * body_bytes_));
  if (dialect.needs_signatures()) sign_calls((*body_)["messages"]);
  body.text.reserve(body_bytes_);
  body.text += limit == 0 ? "{" : formatted(R"({{"{}":{},)", dialect.limit_key(), limit);
  for (const auto& [key, value] : body_->items()) {
    if (dialect.omits(key, value)) continue;
    body.text.append(formatted("\"{}\":", key)).append(dump_json(value)) += ',';
  }
  body.text.back() = '}';
  body.room.shrink_to(body.text.capacity());
  return body;
}

std::vector<std::string> CloudRequest::omitted(const Dialect& dialect) const {
  std::vector<std::string> keys;
  for (const auto& [key, value] : body_->items()) {
    if (key != "stream_options" && dialect.omits(key, value)) keys.push_back(key);
  }
  return keys;
}

}  // namespace sedum::router
