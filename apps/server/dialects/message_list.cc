#include "server/dialects/message_list.h"

#include <fmt/format.h>

#include <algorithm>

#include "server/request_body.h"

namespace sedum::server {
namespace {

bool is_text_part(const Json& part) { return part["type"] == "text"; }

// Servers that are not OpenAI's take a string more surely than a list.
Json as_content(Json parts) {
  if (parts.empty()) return "";
  if (parts.size() == 1 && is_text_part(parts[0])) return std::move(parts[0]["text"]);
  return parts;
}

}  // namespace

Json text_part(std::string text) { return {{"type", "text"}, {"text", std::move(text)}}; }

Json image_part(std::string url) {
  Json part{{"type", "image_url"}};
  part["image_url"]["url"] = std::move(url);
  return part;
}

Json image_part_of_base64(std::string_view data) {
  return image_part(std::string("data:application/octet-stream;base64,").append(data));
}

Json function_tool(Json name, Json description, Json parameters) {
  Json tool{{"type", "function"}};
  Json& function = tool["function"];
  function["name"] = std::move(name);
  if (!description.is_null()) function["description"] = std::move(description);
  if (!parameters.is_null()) function["parameters"] = std::move(parameters);
  return tool;
}

std::string made_up_call_id(std::size_t index) { return fmt::format("call{:05}", index); }

ApiError unsupported_type(const std::string& place, const Json& type) {
  return {400, fmt::format("`{}` has the type {:.60}, which is not supported", place, dump(type)),
          "unsupported_value", place};
}

Json take_objects(Json& body, const char* key, const std::string& place) {
  Json list = take(body, key);
  if (list.is_null()) return Json::array();
  const auto is_object = [](const Json& each) { return each.is_object(); };
  if (list.is_array() && std::all_of(list.begin(), list.end(), is_object)) return list;
  throw ApiError::must_be(place, "a list of objects");
}

void MessageList::note(const Json& object) {
  const Json& mark = field(object, "private");
  if (!mark.is_null() && !mark.is_boolean()) throw ApiError::must_be("private", "true or false");
  is_private_ |= mark == true;
}

void MessageList::show_images() {
  if (images_.empty()) return;
  messages_.push_back({{"role", "user"}});
  messages_.back()["content"] = std::exchange(images_, Json::array());
}

Json& MessageList::assistant() {
  show_images();
  if (messages_.empty() || messages_.back()["role"] != "assistant") {
    messages_.push_back({{"role", "assistant"}, {"content", ""}});
    waiting_.clear();
  }
  return messages_.back();
}

void MessageList::add(const std::string& role, Json parts) {
  if (role == "assistant") {
    auto& text = assistant()["content"].get_ref<std::string&>();
    for (const Json& part : parts) {
      if (!is_text_part(part)) throw ApiError(400, "an assistant's message may hold only text");
      text += part["text"].get_ref<const std::string&>();
    }
    return;
  }
  show_images();
  messages_.push_back({{"role", role}});
  messages_.back()["content"] = as_content(std::move(parts));
}

void MessageList::add_reasoning(const std::string& text) {
  if (text.empty()) return;
  Json& message = assistant();
  message["reasoning_content"] = message.value("reasoning_content", "") + text;
}

void MessageList::add_call(std::string id, const std::string& name, const Json& arguments) {
  if (id.empty()) id = made_up_call_id(calls_);
  ++calls_;
  const Json text = arguments.is_string() ? arguments
                    : arguments.is_null() ? Json("{}")
                                          : Json(dump(arguments));
  assistant()["tool_calls"].push_back(tool_call_json({.id = id, .name = name}, text));
  waiting_.emplace_back(std::move(id), name);
}

void MessageList::add_result(std::string id, Json parts, const std::string& name) {
  const auto call = std::ranges::find_if(waiting_, [&](const auto& each) {
    return id.empty() ? name.empty() || each.second == name : each.first == id;
  });
  Json message{{"role", "tool"}};
  if (call != waiting_.end()) {
    id = call->first;
    waiting_.erase(call);
  }
  if (!id.empty()) message["tool_call_id"] = std::move(id);
  Json texts = Json::array();
  for (Json& part : parts) (is_text_part(part) ? texts : images_).push_back(std::move(part));
  message["content"] = as_content(std::move(texts));
  messages_.push_back(std::move(message));
}

void MessageList::move_into(Json& body) {
  show_images();
  note(body);
  if (is_private_) body["private"] = true;
  body["messages"] = std::move(messages_);
}

}  // namespace sedum::server
