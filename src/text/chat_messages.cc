#include "text/chat_messages.h"

#include <algorithm>
#include <array>

#include "base/build.h"
#include "base/json_size.h"
#include "text/json_member.h"

namespace sedum {
namespace {

constexpr std::array<std::string_view, 7> kRoleNames{"system", "developer", "user", "assistant",
                                                     "tool",   "function",  ""};

std::size_t bytes_in(const SharedJson& json) { return json ? held_bytes(*json) : 0; }

Json call_to_json(const ToolCall& call) {
  Json json = call.other_keys ? *call.other_keys
                              : Json{{"id", call.id},
                                     {"type", "function"},
                                     {"function", {{"name", call.name.value_or("")}}}};
  if (call.arguments) {
    const auto* text = call.arguments->get_ptr<const std::string*>();
    const bool is_blank = text != nullptr && text->empty();
    function_of(json)["arguments"] = is_blank ? Json::object() : *call.arguments;
  }
  return json;
}

}  // namespace

SharedJson share(Json json) { return std::make_shared<const Json>(std::move(json)); }

Role role_named(std::string_view name) {
  return static_cast<Role>(std::find(kRoleNames.begin(), kRoleNames.end() - 1, name) -
                           kRoleNames.begin());
}

std::string_view name_of(Role role) { return kRoleNames[static_cast<std::size_t>(role)]; }

Content Content::of(std::string text) {
  Content content{.form = Form::kText};
  content.parts.emplace_back().text = std::move(text);
  return content;
}

std::string Content::joined(std::string_view attachment_mark) const {
  std::string text;
  for (std::size_t index = 0; index < parts.size(); ++index) {
    const ContentPart& part = parts[index];
    if (index > 0) {
      const ContentPart& before = parts[index - 1];
      const bool touches_attachment = before.is_attachment() || part.is_attachment();
      if (!touches_attachment || !before.has_type || !part.has_type) text += '\n';
    }
    if (!part.is_attachment()) {
      text += part.text;
    } else if (!attachment_mark.empty()) {
      text.append(attachment_mark)
          .append(part.kind == ContentPart::Kind::kImage ? "image" : "audio");
    }
  }
  return text;
}

bool Content::has_attachment() const {
  return std::ranges::any_of(parts, &ContentPart::is_attachment);
}

Message Message::flattened(std::string_view attachment_mark) const {
  return {.role = role,
          .content = content.form == Content::Form::kParts
                         ? Content::of(content.joined(attachment_mark))
                         : content,
          .tool_calls = tool_calls,
          .tool_call_id = tool_call_id,
          .reasoning = reasoning,
          .is_private = is_private,
          .json_bytes = json_bytes,
          .other_keys = other_keys};
}

std::size_t held_bytes(const Message& message) {
  std::size_t bytes = sizeof message + message.tool_call_id.size() + message.reasoning.size() +
                      bytes_in(message.content.json) + bytes_in(message.other_keys);
  for (const ContentPart& part : message.content.parts)
    bytes += sizeof part + part.text.size() + (part.detail ? part.detail->size() : 0);
  // A call's id and name are among its other keys too.
  for (const ToolCall& call : message.tool_calls)
    bytes += sizeof call + bytes_in(call.arguments) + 2 * bytes_in(call.other_keys);
  return bytes;
}

Status check_parts(std::span<const Message> messages, TakenParts taken) {
  using enum ContentPart::Kind;
  for (std::size_t index = 0; index < messages.size(); ++index) {
    for (const ContentPart& part : messages[index].content.parts) {
      if (part.kind == kText || (part.kind == kImage && taken.images) ||
          (part.kind == kSound && taken.sound))
        continue;
      if (!kHasImages && part.kind == kImage) return kImagesPart.absence();
      const std::string_view type = part.kind == kImage     ? R"("image_url")"
                                    : part.kind == kSound   ? R"("input_audio")"
                                    : part.kind == kRefusal ? R"("refusal")"
                                                            : std::string_view(part.text);
      return fail(ErrorKind::kUnsupported,
                  "messages[{}]: content of the type {:.60} is not supported by this model", index,
                  type);
    }
  }
  return {};
}

Json to_template_json(const Message& message, std::string_view attachment_mark) {
  Json json = message.other_keys ? *message.other_keys : Json::object();
  // "developer" is OpenAI's newer name, which few templates know.
  if (message.role != Role::kOther)
    json["role"] = name_of(message.is_instruction() ? Role::kSystem : message.role);
  if (message.content.form == Content::Form::kJson) {
    json["content"] = *message.content.json;
  } else if (message.content.form != Content::Form::kNone) {
    json["content"] = message.content.joined(attachment_mark);
  }
  if (!message.reasoning.empty()) json["reasoning_content"] = message.reasoning;
  if (!message.tool_call_id.empty()) json["tool_call_id"] = message.tool_call_id;
  // Clients send an empty list to mean no calls, but templates test only whether the key is there.
  if (message.tool_calls.empty()) json.erase("tool_calls");
  for (const ToolCall& call : message.tool_calls) json["tool_calls"].push_back(call_to_json(call));
  return json;
}

Json& function_of(Json& call) {
  return member(call, "function").is_null() ? call : call["function"];
}

}  // namespace sedum
