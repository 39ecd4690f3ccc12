// The messages of a conversation, as types.
//
// A request's JSON is read into these once, and rendering, privacy, images and routing all read
// them. Passing the JSON around was rejected: every reader then has its own idea of what is well
// formed. But a chat template may print any key of a message, in the order that it came in, so each
// message also keeps its `other_keys`, and to_template_json() puts the typed members back there.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/json.h"
#include "base/result.h"

namespace sedum {

// JSON that is the app's own data, such as a schema or a call's arguments. It never changes.
using SharedJson = std::shared_ptr<const Json>;
SharedJson share(Json json);

// Templates may have roles of their own, such as "ipython". Those are kOther.
enum class Role { kSystem, kDeveloper, kUser, kAssistant, kTool, kFunction, kOther };
Role role_named(std::string_view name);
std::string_view name_of(Role role);  // Empty for kOther.

struct ContentPart {
  enum class Kind { kText, kImage, kSound, kRefusal, kOther };

  Kind kind = Kind::kText;
  bool has_type = true;  // A text without one is never joined to an image beside it.
  // For an image, its URL. For a sound, its file in base64. For kOther, its type as JSON.
  std::string text;
  std::optional<std::string> detail;  // An image's, for a cloud.

  bool is_attachment() const { return kind == Kind::kImage || kind == Kind::kSound; }
};

struct Content {
  // Only an assistant's may be kNone, and only a tool's kJson.
  enum class Form { kNone, kText, kParts, kJson };

  Form form = Form::kNone;
  std::vector<ContentPart> parts;  // One for kText.
  SharedJson json;

  static Content of(std::string text);
  // The parts as one text, in which texts are joined by line breaks. An attachment is left out, or
  // else is `attachment_mark` and then its type for a template, "image" or "audio".
  std::string joined(std::string_view attachment_mark = {}) const;
  bool has_attachment() const;
};

// A call that an earlier reply made.
struct ToolCall {
  std::string id;
  std::optional<std::string> name;
  SharedJson arguments;   // An object, or what was given if it is not one, as when it was cut off.
  SharedJson other_keys;  // Null for a call that did not come as JSON.
};

struct Message {
  Role role = Role::kUser;
  Content content;
  std::vector<ToolCall> tool_calls;
  std::string tool_call_id;
  std::string reasoning;
  bool is_private = false;
  std::size_t json_bytes = 0;  // Its size as compact JSON, by which truncation chooses its cuts.
  SharedJson other_keys;       // Null for a message that did not come as JSON.

  bool is_instruction() const { return role == Role::kSystem || role == Role::kDeveloper; }
  // A copy whose content is one text, and so holds no attachment's data.
  Message flattened(std::string_view attachment_mark) const;
};

// An upper bound on the memory that a message holds.
std::size_t held_bytes(const Message& message);

struct TakenParts {
  bool images = false;
  bool sound = false;
};
// Fails with kUnsupported for the first part that is neither text nor of a kind that is taken.
Status check_parts(std::span<const Message> messages, TakenParts taken);

// The shape that templates are written for, which differs a little from OpenAI's: content is one
// string, and the arguments of calls are objects, which a template would otherwise encode twice.
Json to_template_json(const Message& message, std::string_view attachment_mark);

// The object in a call's JSON that has its name and arguments. Some clients leave out the wrapper.
Json& function_of(Json& call);

}  // namespace sedum
