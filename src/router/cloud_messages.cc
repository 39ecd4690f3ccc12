#include "router/cloud_messages.h"

#include <algorithm>

#include "base/ascii.h"
#include "media/image.h"
#include "text/json_member.h"

namespace sedum::router {
namespace {

// Copies those of a message's or a call's other keys that a cloud knows.
void copy_known(const SharedJson& other_keys, std::initializer_list<const char*> keys, Json& to) {
  for (const char* key : keys) {
    if (other_keys && !member(*other_keys, key).is_null()) to[key] = (*other_keys)[key];
  }
}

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
  if (part.kind == ContentPart::Kind::kOther) {
    return fail(ErrorKind::kUnsupported, "content of the type {:.60} is never sent to a cloud",
                part.text);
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
  copy_known(call.other_keys, {"id", "extra_content"}, json);
  return json;
}

}  // namespace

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

// Endpoints refuse keys that they do not know, and an empty list of calls.
Result<Json> messages_for_cloud(std::span<const Message> messages, Reservation& room) {
  SEDUM_TRY(check_messages(messages));
  Json sent = Json::array();
  for (const Message& message : messages) {
    Json& json = sent.emplace_back(Json{{"role", sedum::name_of(message.role)}});
    if (message.content.form != Content::Form::kNone) {
      SEDUM_ASSIGN(json["content"], content_for_cloud(message.content, room));
    }
    copy_known(message.other_keys, {"name", "tool_call_id"}, json);
    if (!message.tool_call_id.empty()) json["tool_call_id"] = message.tool_call_id;
    for (const ToolCall& call : message.tool_calls)
      json["tool_calls"].push_back(call_for_cloud(call));
  }
  return sent;
}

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

void sign_calls(Json& messages) {
  for (Json& message : messages) {
    if (!message.contains("tool_calls")) continue;
    Json& extra = message["tool_calls"].front()["extra_content"];
    if (member(member(extra, "google"), "thought_signature").is_null())
      extra = {{"google", {{"thought_signature", "skip_thought_signature_validator"}}}};
  }
}

}  // namespace sedum::router
