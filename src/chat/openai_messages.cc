// A request's `messages`.
#include <utility>

#include "base/json_size.h"
#include "chat/openai.h"
#include "text/json_member.h"

namespace sedum {
namespace {

Error malformed(std::string_view why) { return fail(ErrorKind::kInvalidArgument, "{}", why); }

// Some clients leave out the type of a text.
bool is_text_part(const Json& part) {
  const Json& type = member(part, "type");
  return type.is_null() || type == "text";
}

// A mark that is neither true, false nor null is an error, and never a "no".
Status check_private_mark(const Json& object) {
  const Json& mark = member(object, "private");
  if (mark.is_null() || mark.is_boolean()) return {};
  return malformed("`private` must be true or false");
}

Status check_message(const Json& message) {
  const Json& role = member(message, "role");
  if (!role.is_string()) return malformed(R"(it must be an object with a string "role")");
  SEDUM_TRY(check_private_mark(message));
  const Json& content = member(message, "content");
  if (content.is_null()) {
    if (role != "assistant") return malformed(R"(it has no "content")");
  } else if (content.is_array()) {
    for (const Json& part : content) {
      SEDUM_TRY(check_private_mark(part));
      if (is_text_part(part) && !member(part, "text").is_string())
        return malformed(R"(each part of "content" needs a string "text")");
    }
  } else if (!content.is_string() && role != "tool") {
    return malformed(R"("content" must be a string or a list of parts)");
  }
  const Json& calls = member(message, "tool_calls");
  if (calls.is_null() || calls.is_array()) return {};
  return malformed(R"("tool_calls" must be an array)");
}

// What reading a message allocates, beyond the strings that it takes over.
std::uint64_t bytes_to_read(Json& message) {
  const Json& content = member(message, "content");
  std::uint64_t bytes = sizeof(ContentPart) * (content.is_array() ? content.size() : 0);
  if (member(message, "tool_calls").empty()) return bytes;
  for (Json& call : message["tool_calls"]) {
    const Json& arguments = member(function_of(call), "arguments");
    bytes += 2 * sizeof(ToolCall);
    if (arguments.is_string())
      bytes += measure_json_text(arguments.get_ref<const std::string&>()).parsing_bytes;
  }
  return bytes;
}

std::size_t quoted_size(std::string_view text) {
  constexpr std::string_view kShortEscapes = "\"\\\b\f\n\r\t";
  std::size_t bytes = text.size() + 2;
  for (const char byte : text) {
    if (static_cast<unsigned char>(byte) >= ' ' && byte != '"' && byte != '\\') continue;
    bytes += kShortEscapes.find(byte) != std::string_view::npos ? 1 : 5;
  }
  return bytes;
}

// The size of dump_json(value), without the memory.
std::size_t compact_size(const Json& value) {
  if (value.is_string()) return quoted_size(value.get_ref<const std::string&>());
  if (!value.is_structured() || value.empty()) return dump_json(value).size();
  std::size_t bytes = 1;
  for (auto item = value.begin(); item != value.end(); ++item)
    bytes += compact_size(*item) + 1 + (value.is_object() ? quoted_size(item.key()) + 1 : 0);
  return bytes;
}

// Empty unless the value is a string.
std::string take_string(Json value) {
  return value.is_string() ? std::move(value.get_ref<std::string&>()) : "";
}

ContentPart read_part(Json& part) {
  using enum ContentPart::Kind;
  const Json& type = member(part, "type");
  if (is_text_part(part))
    return {.has_type = !type.is_null(), .text = take_string(take_value(part, "text"))};
  if (type == "refusal" && member(part, "refusal").is_string())
    return {.kind = kRefusal, .text = take_string(take_value(part, "refusal"))};
  if (type == "input_audio") {
    // Its `format` is not needed, since a file's own bytes say what it is.
    Json given = take_value(part, "input_audio");
    return {.kind = kSound, .text = take_string(take_value(given, "data"))};
  }
  if (type != "image_url") return {.kind = kOther, .text = dump_json(type)};

  // OpenAI's is an object, but some clients send the URL alone.
  Json& given = part.contains("image_url") ? part["image_url"] : part;
  ContentPart image{.kind = kImage};
  if (const Json& detail = member(given, "detail"); detail.is_string()) image.detail = detail;
  image.text = take_string(given.is_object() ? take_value(given, "url") : std::move(given));
  return image;
}

ToolCall read_call(Json json) {
  ToolCall call{.id = take_string(member(json, "id"))};
  Json& function = function_of(json);
  if (const Json& name = member(function, "name"); name.is_string()) call.name = name;
  Json arguments = take_value(function, "arguments");
  // Arguments that were cut short stay a string, so that a reply can always be sent back.
  if (arguments.is_string()) {
    Result<Json> parsed = parse_json(arguments.get_ref<const std::string&>());
    if (parsed.ok() && parsed->is_object()) arguments = *std::move(parsed);
  }
  if (!arguments.is_null()) call.arguments = share(std::move(arguments));
  call.other_keys = share(std::move(json));
  return call;
}

Message read_message(Json json) {
  Message message{.role = role_named(json["role"].get_ref<const std::string&>()),
                  .tool_call_id = take_string(member(json, "tool_call_id")),
                  .is_private = member(json, "private") == true};
  json.erase("private");  // A template may print every key.
  message.json_bytes = compact_size(json);

  Json content = take_value(json, "content");
  if (content.is_string()) {
    message.content = Content::of(take_string(std::move(content)));
  } else if (content.is_array()) {
    message.content.form = Content::Form::kParts;
    message.content.parts.reserve(content.size());
    for (Json& part : content) {
      // A mark on one part stands for the whole message.
      message.is_private |= member(part, "private") == true;
      message.content.parts.push_back(read_part(part));
    }
  } else if (!content.is_null()) {
    message.content = {.form = Content::Form::kJson, .json = share(std::move(content))};
  }
  for (Json& call : take_value(json, "tool_calls"))
    message.tool_calls.push_back(read_call(std::move(call)));
  const auto* reasoning = member(json, "reasoning_content").get_ptr<const std::string*>();
  if (reasoning != nullptr && !reasoning->empty())
    message.reasoning = take_string(take_value(json, "reasoning_content"));
  message.other_keys = share(std::move(json));
  return message;
}

}  // namespace

Json take_value(Json& object, const char* key) {
  return object.contains(key) ? std::exchange(object[key], nullptr) : Json();
}

Result<std::vector<Message>> read_messages(Json messages, Reservation& memory) {
  if (!messages.is_array() || messages.empty())
    return malformed("messages must be an array of one or more messages");
  std::uint64_t bytes = 0;
  for (std::size_t index = 0; index < messages.size(); ++index) {
    if (const Status status = check_message(messages[index]); !status.ok())
      return about(formatted("messages[{}]", index), status.error());
    bytes += bytes_to_read(messages[index]);
  }
  SEDUM_TRY(memory.grow_to(memory.size() + bytes));
  std::vector<Message> read;
  read.reserve(messages.size());
  for (Json& message : messages) read.push_back(read_message(std::move(message)));
  return read;
}

}  // namespace sedum
