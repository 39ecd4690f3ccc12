#include <fmt/format.h>

#include "server/dialects/anthropic.h"
#include "server/dialects/message_list.h"
#include "server/request_body.h"
#include "server/request_keys.h"

namespace sedum::server {
namespace {

// A string stands for one block of text.
Json take_blocks(Json& object, const char* key, const std::string& place) {
  if (!field(object, key).is_string()) return take_objects(object, key, place);
  Json blocks = Json::array();
  blocks.push_back(text_part(take_text(object, key)));
  return blocks;
}

// Appends what a block shows to `parts`.
void read_block(Json& block, const std::string& place, MessageList& messages, Json& parts) {
  messages.note(block);
  const Json type = take(block, "type");
  Json source = take(block, "source");
  const Json source_type = take(source, "type");
  if (type == "text") return parts.push_back(text_part(take_text(block, "text")));
  if (type == "image" && source_type == "base64")
    return parts.push_back(image_part_of_base64(take_text(source, "data")));
  if (type == "image") {
    throw ApiError::must_be(place + ".source",
                            "of the type base64, since the server fetches no address");
  }
  if (type != "document" && type != "search_result") throw unsupported_type(place, type);

  for (const char* key : {"title", "context"}) {
    if (std::string text = take_text(block, key); !text.empty())
      parts.push_back(text_part(std::move(text)));
  }
  if (source_type == "text") return parts.push_back(text_part(take_text(source, "data")));
  if (type == "document" && source_type != "content")
    throw ApiError::must_be(place + ".source", "text, since the server reads no PDF or address");
  for (Json& inner : take_blocks(type == "document" ? source : block, "content", place))
    read_block(inner, place + ".content", messages, parts);
}

void read_tool_result(Json& block, const std::string& place, MessageList& messages) {
  Json parts = Json::array();
  if (field(block, "is_error") == true) parts.push_back(text_part("Error:"));
  for (Json& inner : take_blocks(block, "content", place + ".content"))
    read_block(inner, place + ".content", messages, parts);
  messages.add_result(take_text(block, "tool_use_id"), std::move(parts));
}

void read_turn(Json& message, const std::string& place, MessageList& messages) {
  messages.note(message);
  const std::string role = take_text(message, "role");
  if (role != "user" && role != "assistant" && role != "system")
    throw ApiError::must_be(place + ".role", "user, assistant or system");
  Json parts = Json::array();
  std::size_t index = 0;
  for (Json& block : take_blocks(message, "content", place + ".content")) {
    const std::string inner = fmt::format("{}.content[{}]", place, index++);
    const Json type = field(block, "type");
    messages.note(block);
    if (type == "tool_use") {
      messages.add_call(take_text(block, "id"), take_text(block, "name"), take(block, "input"));
    } else if (type == "tool_result") {
      read_tool_result(block, inner, messages);
    } else if (type == "thinking") {
      messages.add_reasoning(take_text(block, "thinking"));
    } else if (type != "redacted_thinking") {
      read_block(block, inner, messages, parts);
    }
  }
  if (!parts.empty()) messages.add(role, std::move(parts));
}

void read_system(Json& body, MessageList& messages) {
  Json parts = Json::array();
  for (Json& block : take_blocks(body, "system", "system")) {
    // Claude Code starts with this line for Anthropic's own servers. It differs in every request,
    // so no prefix could be reused.
    const auto* text = field(block, "text").get_ptr<const std::string*>();
    if (text != nullptr && text->starts_with("x-anthropic-billing-header:")) continue;
    read_block(block, "system", messages, parts);
  }
  if (!parts.empty()) messages.add("system", std::move(parts));
}

void read_anthropic_tools(Json& body) {
  Json tools = Json::array();
  for (Json& tool : take_objects(body, "tools", "tools")) {
    if (const Json& type = field(tool, "type"); !type.is_null() && type != "custom")
      throw unsupported_type(fmt::format("tools[{}]", tools.size()), type);
    tools.push_back(
        function_tool(take(tool, "name"), take(tool, "description"), take(tool, "input_schema")));
  }
  if (!tools.empty()) body["tools"] = std::move(tools);

  const Json choice = take(body, "tool_choice");
  if (choice.is_null()) return;
  const Json& type = field(choice, "type");
  if (field(choice, "disable_parallel_tool_use") == true) body["parallel_tool_calls"] = false;
  if (type == "tool") {
    body["tool_choice"] = {{"type", "function"}, {"function", {{"name", field(choice, "name")}}}};
  } else if (type == "auto" || type == "any" || type == "none") {
    body["tool_choice"] = type == "any" ? Json("required") : type;
  } else {
    throw ApiError::must_be("tool_choice.type", "auto, any, tool or none");
  }
}

}  // namespace

void anthropic_to_chat(Json& body) {
  refuse_keys(body, {"container", "mcp_servers"});
  refuse_choices_and_restarts(body);
  MessageList messages;
  read_system(body, messages);
  std::size_t index = 0;
  for (Json& message : take_objects(body, "messages", "messages"))
    read_turn(message, fmt::format("messages[{}]", index++), messages);
  if (index == 0) throw ApiError::must_be("messages", "a list of one or more messages");
  messages.move_into(body);
  read_anthropic_tools(body);

  Json output = take(body, "output_config");
  for (Json format : {take(body, "output_format"), take(output, "format")}) {
    if (!format.is_null()) body["response_format"] = schema_format(take(format, "schema"));
  }
  // Anthropic's models think only when they are asked to.
  if (field(body, "thinking").is_null() && field(body, "reasoning_effort").is_null())
    set_reasoning(body, false);
  if (Json user = field(field(body, "metadata"), "user_id"); user.is_string())
    body["user"] = std::move(user);
}

}  // namespace sedum::server
