// Builds the library's `messages` from the blocks or items of another dialect.
#pragma once

#include <string>
#include <vector>

#include "server/api_error.h"

namespace sedum::server {

Json text_part(std::string text);
Json image_part(std::string url);
// The library tells an image's format from its bytes.
Json image_part_of_base64(std::string_view data);

// Either of the last two may be null.
Json function_tool(Json name, Json description, Json parameters);

// The id of the call at `index` in a conversation, for a client that gives none. It depends only on
// what came before, so that the next turn's prompt starts the same.
std::string made_up_call_id(std::size_t index);

// The error for a block, an item or a tool of a type that Sedum has nothing for.
ApiError unsupported_type(const std::string& place, const Json& type);

// Removes a value that must be a list of objects, or absent.
Json take_objects(Json& body, const char* key, const std::string& place);

class MessageList {
 public:
  // Carries the private mark of a message or a block over to the request. Call it for each.
  void note(const Json& object);

  // `parts` is a list. All that an assistant says in a row becomes one turn.
  void add(const std::string& role, Json parts);
  void add_reasoning(const std::string& text);
  // `arguments` is an object or its text. An empty `id` is made up.
  void add_call(std::string id, const std::string& name, const Json& arguments);
  // Without an `id`, it answers the earliest call that is waiting, of that `name` if there is one.
  void add_result(std::string id, Json parts, const std::string& name = "");

  void move_into(Json& body);

 private:
  Json& assistant();
  void show_images();

  Json messages_ = Json::array();
  Json images_ = Json::array();  // Of results. Only a user's turn can show them.
  std::vector<std::pair<std::string, std::string>> waiting_;  // The ids and names of calls.
  std::size_t calls_ = 0;
  bool is_private_ = false;
};

}  // namespace sedum::server
