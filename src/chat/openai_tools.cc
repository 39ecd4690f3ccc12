// A request's `response_format`, `tools` and `tool_choice`.
#include <algorithm>

#include "base/ascii.h"
#include "chat/openai.h"
#include "text/json_member.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxTools = 512;
constexpr std::size_t kMaxNameBytes = 128;

Status check_function(const Json& function) {
  const auto is_plain = [](char letter) {
    return is_alphanumeric(letter) ||
           std::string_view("_-.:/").find(letter) != std::string_view::npos;
  };
  const Json& name = member(function, "name");
  const std::string text = name.is_string() ? name.get<std::string>() : "";
  if (text.empty() || text.size() > kMaxNameBytes || !std::ranges::all_of(text, is_plain)) {
    return fail(ErrorKind::kInvalidArgument,
                "it needs a `name` of up to {} letters, digits and any of _-.:/", kMaxNameBytes);
  }
  const Json& parameters = member(function, "parameters");
  if (parameters.is_null() || parameters.is_object()) return {};
  return fail(ErrorKind::kInvalidArgument, "its `parameters` must be a JSON Schema of an object");
}

Result<ResponseFormat> read_format(const Json& json) {
  using enum ResponseFormat::Kind;
  const Json& type = member(json, "type");
  ResponseFormat format;
  if (json.is_null() || type == "text") return format;
  if (type == "json_object")
    return ResponseFormat{.kind = kJsonObject, .schema = share({{"type", "object"}})};
  if (type == "json_schema") {
    format.kind = kJsonSchema;
    const Json& named = member(json, "json_schema");
    const Json& schema = member(named, "schema");
    if (!schema.is_object() && schema != true)
      return fail(ErrorKind::kInvalidArgument, "{}: it must be an object", format.place());
    format.schema = share(schema);
    if (const Json& text = member(named, "description"); text.is_string())
      format.description = text;
    return format;
  }
  if (type != "regex" && type != "grammar") {
    return fail(ErrorKind::kInvalidArgument,
                "`response_format` must have the `type` text, json_object, json_schema, regex or "
                "grammar");
  }
  format.kind = type == "regex" ? kRegex : kGrammar;
  const Json& source = member(json, format.kind == kRegex ? "regex" : "grammar");
  if (!source.is_string())
    return fail(ErrorKind::kInvalidArgument, "{}: it must be a string", format.place());
  format.source = source;
  return format;
}

// The number of tools if none has this name.
std::size_t index_of(const Json& name, const std::vector<ToolDefinition>& tools) {
  if (!name.is_string()) return tools.size();
  return std::ranges::find(tools, name.get_ref<const std::string&>(), &ToolDefinition::name) -
         tools.begin();
}

// They may also come as bare functions.
Result<std::vector<ToolDefinition>> read_tools(const Json& json) {
  if (!json.is_null() && (!json.is_array() || json.size() > kMaxTools))
    return fail(ErrorKind::kInvalidArgument, "`tools` must be a list of up to {}", kMaxTools);
  std::vector<ToolDefinition> tools;
  for (const Json& tool : json) {
    const std::string place = formatted("`tools[{}]`", tools.size());
    if (const Json& type = member(tool, "type"); !type.is_null() && type != "function") {
      return fail(ErrorKind::kInvalidArgument, "{} has the type {:.60}; only functions are offered",
                  place, dump_json(type));
    }
    Json function = tool.contains("function") ? tool["function"] : tool;
    if (const Status status = check_function(function); !status.ok())
      return about(place, status.error());
    if (index_of(function["name"], tools) < tools.size()) {
      return fail(ErrorKind::kInvalidArgument, "{} repeats the name {}", place,
                  dump_json(function["name"]));
    }
    function.erase("type");
    std::string name = function["name"];
    tools.push_back({std::move(name), share(std::move(function))});
  }
  return tools;
}

Status read_tool_choice(const Json& choice, AnswerSpec& spec) {
  spec.hides_tools = choice == "none";
  if (spec.hides_tools) return {};
  spec.names_tool = member(choice, "type") == "function";
  const bool is_subset = member(choice, "type") == "allowed_tools";
  const Json& subset = member(choice, "allowed_tools");
  const Json& mode = is_subset ? member(subset, "mode") : choice;
  if (!spec.names_tool && !choice.is_null() && mode != "auto" && mode != "required") {
    return fail(ErrorKind::kInvalidArgument,
                R"(`tool_choice` must be "auto", "none", "required" or )"
                R"({{"type": "function", "function": {{"name": ...}}}})");
  }
  spec.needs_call = spec.names_tool || mode == "required";

  const Error no_list = fail(ErrorKind::kInvalidArgument, "`tool_choice` needs a list of `tools`");
  if (!spec.names_tool && !is_subset) {
    for (std::size_t index = 0; index < spec.tools.size(); ++index) spec.callable.push_back(index);
  } else {
    const Json chosen = is_subset ? member(subset, "tools") : Json::array({choice});
    if (!chosen.is_array() || chosen.size() > kMaxTools) return no_list;
    for (const Json& wanted : chosen) {
      const Json& name = member(member(wanted, "function"), "name");
      const std::size_t index = index_of(name, spec.tools);
      if (index == spec.tools.size()) {
        return fail(ErrorKind::kInvalidArgument,
                    "`tool_choice` names {:.60}, which is not in `tools`", dump_json(name));
      }
      if (std::ranges::count(spec.callable, index) == 0) spec.callable.push_back(index);
    }
  }
  return spec.needs_call && spec.callable.empty() ? Status(no_list) : Status();
}

}  // namespace

Result<AnswerSpec> read_answer_spec(const Json& request) {
  AnswerSpec spec{.allows_several_calls = member(request, "parallel_tool_calls") != false};
  SEDUM_ASSIGN(spec.format, read_format(member(request, "response_format")));
  SEDUM_ASSIGN(spec.tools, read_tools(member(request, "tools")));
  SEDUM_TRY(read_tool_choice(member(request, "tool_choice"), spec));
  return spec;
}

}  // namespace sedum
