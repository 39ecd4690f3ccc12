#include "chat/privacy.h"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace sedum {
namespace {

// Null unless `object` is an object that has the key.
const Json& member_of(const Json& object, const char* key) {
  static const Json kAbsent;
  return object.contains(key) ? object[key] : kAbsent;
}

Result<bool> has_private_mark(const Json& object) {
  const Json& mark = member_of(object, "private");
  if (mark.is_null() || mark.is_boolean()) return mark == true;
  return fail(ErrorKind::kInvalidArgument, "`private` must be true or false");
}

// A mark on one part of a message's content stands for the whole message.
Result<bool> is_marked_message(const Json& message) {
  SEDUM_ASSIGN(bool is_marked, has_private_mark(message));
  const Json& content = member_of(message, "content");
  if (!content.is_array()) return is_marked;
  for (const Json& part : content) {
    SEDUM_ASSIGN(const bool has_mark, has_private_mark(part));
    is_marked = is_marked || has_mark;
  }
  return is_marked;
}

bool repeats_private_reply(const Json& message, const Json& cache_key,
                           const PrivateReplies& earlier) {
  const auto is_known = [&](const Json& part) {
    return part.is_string() &&
           earlier.contains(cache_key.is_string() ? cache_key.get<std::string_view>() : "",
                            part.get_ref<const std::string&>());
  };
  const auto lists_known = [&](const Json& list, const char* key) {
    return std::any_of(list.begin(), list.end(),
                       [&](const Json& item) { return is_known(member_of(item, key)); });
  };
  const Json& content = member_of(message, "content");
  return member_of(message, "role") == "assistant" &&
         (is_known(content) || lists_known(content, "text") ||
          lists_known(member_of(message, "tool_calls"), "id"));
}

}  // namespace

Result<bool> is_private(const Json& request, const PrivateReplies& earlier) {
  SEDUM_ASSIGN(bool found, has_private_mark(request));
  const Json& cache_key = member_of(request, "prompt_cache_key");
  std::size_t index = 0;
  for (const Json& message : member_of(request, "messages")) {
    const Result<bool> marked = is_marked_message(message);
    if (!marked.ok()) return about(formatted("messages[{}]", index), marked.error());
    found = found || *marked || repeats_private_reply(message, cache_key, earlier);
    ++index;
  }
  return found;
}

void remove_private_marks(Json& messages) {
  for (Json& message : messages) {
    if (message.is_object()) message.erase("private");
  }
}

void remember_private_reply(const Json& done, std::string_view cache_key, PrivateReplies& replies) {
  replies.add(cache_key, done["text"].get_ref<const std::string&>());
  for (const Json& call : done["tool_calls"])
    replies.add(cache_key, call["id"].get_ref<const std::string&>());
}

}  // namespace sedum
