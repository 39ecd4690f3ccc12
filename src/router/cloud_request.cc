#include "router/cloud_request.h"

#include <algorithm>

#include "base/ascii.h"
#include "media/image.h"
#include "text/json_member.h"

namespace sedum::router {
namespace {

constexpr std::size_t kBytesInToken = 3;
constexpr std::size_t kTokensInPicture = 1000;
constexpr std::size_t kMostStopStringsSent = 4;  // OpenAI's limit.

void copy_keys(const SharedJson& from, std::initializer_list<const char*> keys, Json& to) {
  for (const char* key : keys) {
    if (from && !member(*from, key).is_null()) to[key] = (*from)[key];
  }
}

// It keeps only the pixels, and `room` grows to hold them. It fails if a file cannot be cleaned.
Result<Json> image_for_cloud(const ContentPart& part, Reservation& room) {
  if (part.text.empty()) return fail(ErrorKind::kInvalidArgument, "a picture has no `url`");
  const std::string_view text = part.text;
  Json picture;
  // The cloud fetches a link itself, so no file leaves the device.
  if (const std::string scheme = lower_case(text.substr(0, 8));
      scheme == "https://" || scheme.starts_with("http://")) {
    picture["url"] = text;
  } else {
    const Result<std::shared_ptr<const Image>> image = Image::of_url(text);
    Result<std::string> pixels = image.ok() ? (*image)->url_without_metadata() : image.error();
    if (!pixels.ok()) return about("a picture's metadata cannot be removed", pixels.error());
    SEDUM_TRY(room.grow_to(room.size() + pixels->capacity()));
    picture["url"] = *std::move(pixels);
  }
  if (part.detail) picture["detail"] = *part.detail;
  return picture;
}

Result<Json> part_for_cloud(const ContentPart& part, Reservation& room) {
  const bool is_sound = part.kind == ContentPart::Kind::kSound;
  if (is_sound || part.kind == ContentPart::Kind::kOther) {
    return fail(ErrorKind::kUnsupported, "content of the type {:.60} is never sent to a cloud",
                is_sound ? R"("input_audio")" : std::string_view(part.text));
  }
  if (part.kind != ContentPart::Kind::kImage) return Json{{"type", "text"}, {"text", part.text}};
  SEDUM_ASSIGN(Json image, image_for_cloud(part, room));
  return Json{{"type", "image_url"}, {"image_url", std::move(image)}};
}

// Endpoints refuse results that are not text.
Result<Json> content_for_cloud(const Content& content, Reservation& room) {
  if (content.form == Content::Form::kText) return content.parts.front().text;
  if (content.form == Content::Form::kJson) return dump_json(*content.json);
  Json parts = Json::array();
  for (const ContentPart& part : content.parts) {
    SEDUM_ASSIGN(parts.emplace_back(), part_for_cloud(part, room));
  }
  return parts;
}

Json call_for_cloud(const ToolCall& call) {
  Json json{
      {"type", "function"},
      {"function",
       {{"arguments", call.arguments ? *call.arguments : Json::object()}, {"name", *call.name}}}};
  if (!call.id.empty()) json["id"] = call.id;
  copy_keys(call.other_keys, {"id", "extra_content"}, json);
  return json;
}

// A template may take any role and any call, but a cloud does not.
Status check_messages(std::span<const Message> messages) {
  const auto bad = std::ranges::find_if(messages, [](const Message& message) {
    return message.role == Role::kOther ||
           std::ranges::any_of(message.tool_calls, [](const ToolCall& call) { return !call.name; });
  });
  if (bad == messages.end()) return {};
  return fail(ErrorKind::kInvalidArgument,
              "messages[{}] needs one of OpenAI's roles, text as its content, and a name for each "
              "call",
              bad - messages.begin());
}

// Endpoints refuse keys that they do not know, and an empty list of calls. The arguments of calls
// are objects here, so that redaction can see their keys, and no placeholder can break them.
Result<Json> messages_for_cloud(std::span<const Message> messages, Reservation& room) {
  SEDUM_TRY(check_messages(messages));
  Json sent = Json::array();
  for (const Message& message : messages) {
    Json& json = sent.emplace_back(Json{{"role", sedum::name_of(message.role)}});
    if (message.content.form != Content::Form::kNone) {
      SEDUM_ASSIGN(json["content"], content_for_cloud(message.content, room));
    }
    copy_keys(message.other_keys, {"name", "tool_call_id"}, json);
    if (!message.tool_call_id.empty()) json["tool_call_id"] = message.tool_call_id;
    for (const ToolCall& call : message.tool_calls)
      json["tool_calls"].push_back(call_for_cloud(call));
  }
  return sent;
}

// Makes those arguments text again.
void write_arguments(Json& messages) {
  for (Json& message : messages) {
    if (!message.contains("tool_calls")) continue;
    for (Json& call : message["tool_calls"]) {
      Json& arguments = call["function"]["arguments"];
      if (!arguments.is_string()) arguments = dump_json(arguments);
    }
  }
}

// Some templates take only one system message, and only at the start.
void add_instruction(Json& messages, const std::string& instruction) {
  Json& first = messages.front();
  if (first["role"] != "system" && first["role"] != "developer") {
    messages.insert(messages.begin(), Json{{"role", "system"}, {"content", instruction}});
  } else if (first["content"].is_array()) {
    first["content"].push_back({{"type", "text"}, {"text", instruction}});
  } else {
    first["content"].get_ref<std::string&>().append("\n\n").append(instruction);
  }
}

// Gives the first call of each turn the signature that Google documents for another model's calls.
void sign_calls(Json& messages) {
  for (Json& message : messages) {
    if (!message.contains("tool_calls")) continue;
    Json& extra = message["tool_calls"].front()["extra_content"];
    if (member(member(extra, "google"), "thought_signature").is_null())
      extra = {{"google", {{"thought_signature", "skip_thought_signature_validator"}}}};
  }
}

struct BodySize {
  std::size_t bytes = 0;  // As text, at most.
  std::size_t values = 0;
  std::size_t tokens = 0;  // An estimate from above.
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
  if (member(value, "type") == "image_url") size.tokens = tokens_before + kTokensInPicture;
}

// Whether it names an image by a handle, which means nothing to anyone else.
bool has_image_handle(const Message& message) {
  return std::ranges::any_of(message.content.parts, [](const ContentPart& part) {
    return part.kind == ContentPart::Kind::kImage && part.text.starts_with(Image::kScheme);
  });
}

// A cloud that enforced these could not write a placeholder, and would invent an address or a
// number instead. They become advice, and are checked once the secrets are back.
void allow_placeholders(Json& schema) {
  if (!schema.is_structured()) return;
  for (Json& part : schema) allow_placeholders(part);
  if (member(schema, "type").is_null() || schema["type"].is_object()) return;
  for (const char* key : {"pattern", "format"}) {
    const Json rule = member(schema, key);
    const bool may_bar = std::string_view(key) == "pattern"
                             ? rule.is_string()
                             : rule == "email" || rule == "idn-email";
    if (!may_bar) continue;
    schema.erase(key);
    const Json& old = member(schema, "description");
    schema["description"] = formatted(
        "{}({}: {}, or else a placeholder in square brackets from the conversation)",
        old.is_string() ? old.get<std::string>() + ' ' : "", key, rule.get<std::string>());
  }
}

// Anthropic's compatible API ignores `response_format`, and OpenAI's wants to be told of JSON.
void ask_for_format(Json& body) {
  const Json& format = body["response_format"];
  const Json& schema = member(member(format, "json_schema"), "schema");
  add_instruction(
      body["messages"],
      formatted(
          "{} only with {}, with no code fence or other text{}",
          body.contains("tools") ? "Unless you call a tool, answer" : "Answer",
          schema.is_null() ? "a JSON object" : "JSON",
          schema.is_null() ? "." : ". It must satisfy this JSON Schema: " + dump_json(schema)));
}

void add_options(const ChatRequest& request, Json& body) {
  copy_keys(request.given_options,
            {"temperature", "top_p", "seed", "presence_penalty", "frequency_penalty", "logprobs",
             "top_logprobs", "response_format", "reasoning_effort"},
            body);
  const ResponseFormat::Kind format = request.answer.format.kind;
  if (format == ResponseFormat::Kind::kText) body.erase("response_format");
  if (format == ResponseFormat::Kind::kJsonSchema)
    body["response_format"]["json_schema"].emplace("name", "answer");
  // Zero is what an endpoint assumes, and some refuse even that.
  for (const char* key : {"top_logprobs", "presence_penalty", "frequency_penalty"}) {
    if (member(body, key) == 0) body.erase(key);
  }
  if (body.contains("top_logprobs")) body["logprobs"] = true;
  if (request.answer.tools.empty()) return;
  body["tools"] = tools_to_json(request.answer.tools);
  copy_keys(request.given_options, {"tool_choice", "parallel_tool_calls"}, body);
}

void add_property_names(const Json& schema, Json& answer) {
  if (!schema.is_structured()) return;
  if (const Json& properties = member(schema, "properties"); properties.is_object()) {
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
Status check_schemas(const AnswerSpec& spec) {
  const auto try_answer = [](const AnswerSpec& asked, const Answer& answer) {
    const Status status = AnswerCheck(asked).check(answer);
    return status.ok() || status.error().kind == ErrorKind::kInvalidAnswer ? Status() : status;
  };
  if (const SharedJson& schema = spec.format.schema)
    SEDUM_TRY(try_answer({.format = spec.format}, {.text = answer_with_every_key(*schema)}));
  for (const ToolDefinition& tool : spec.tools) {
    const Answer::Call call{.name = tool.name, .arguments = answer_with_every_key(*tool.function)};
    SEDUM_TRY(try_answer({.tools = {tool}, .callable = {0}}, {.calls = {call}}));
  }
  return {};
}

}  // namespace

bool suits_cloud(const ChatRequest& request) {
  const ResponseFormat::Kind format = request.answer.format.kind;
  const GenerationOptions& options = request.options;
  return !request.messages.empty() && std::ranges::none_of(request.messages, has_image_handle) &&
         format != ResponseFormat::Kind::kRegex && format != ResponseFormat::Kind::kGrammar &&
         options.logit_bias.empty() && !options.ignore_eos && options.max_tokens != 0;
}

Status check_well_formed(const ChatRequest& request) {
  SEDUM_TRY(check_messages(request.messages));
  return check_schemas(request.answer);
}

Result<CloudRequest> CloudRequest::from(const ChatRequest& request, const std::string& model,
                                        bool redacts) {
  CloudRequest cloud;
  // The body is a copy of the request, and redaction copies its texts once more.
  SEDUM_TRY(cloud.room_.grow_to(2 * request.memory.size()));
  cloud.check = AnswerCheck(request.answer);
  cloud.needs_call = request.answer.needs_call;
  cloud.stop = request.options.stop;
  if (request.options.max_tokens != GenerationOptions::kNoLimit)
    cloud.max_tokens = request.options.max_tokens;

  cloud.body_ = std::make_shared<Json>();
  Json& body = *cloud.body_;
  SEDUM_ASSIGN(body["messages"], messages_for_cloud(request.messages, cloud.room_));
  add_options(request, body);
  if (!cloud.stop.empty()) body["stop"] = cloud.stop;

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
  if (cloud.has_format) ask_for_format(body);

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
