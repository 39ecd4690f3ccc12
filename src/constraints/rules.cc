#include "constraints/rules.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "base/ascii.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxTools = 512;
constexpr std::size_t kMaxNameBytes = 128;
// Compiling one expression can take memory by the square of its length.
constexpr std::size_t kMaxExpressionBytes = 8 << 10;

// Null if `object` is not one, or lacks the key.
const Json& member(const Json& object, const char* key) {
  static const Json kNull;
  const auto found = object.find(key);
  return found == object.end() ? kNull : *found;
}

Status check_expression(std::string_view text) {
  if (text.size() <= kMaxExpressionBytes) return {};
  return fail(ErrorKind::kInvalidArgument, "a pattern or a line has {} bytes; the limit is {}",
              text.size(), kMaxExpressionBytes);
}

// Keys are looked at too, for those of `patternProperties`.
Status check_patterns(const Json& schema) {
  if (!schema.is_structured()) return {};
  for (const auto& [key, part] : schema.items()) {
    SEDUM_TRY(check_expression(key));
    if (key == "pattern" && part.is_string())
      SEDUM_TRY(check_expression(part.get_ref<const std::string&>()));
    SEDUM_TRY(check_patterns(part));
  }
  return {};
}

// Fixed spacing cannot run on, and makes the text between two values one forced run.
Result<GrammarMatcher> compile_schema(Json schema) {
  if (schema == true) schema = Json::object();
  if (!schema.is_object()) return fail(ErrorKind::kInvalidArgument, "it must be an object");
  SEDUM_TRY(check_patterns(schema));
  schema["x-guidance"] = {{"item_separator", ", "},
                          {"key_separator", ": "},
                          {"whitespace_flexible", false},
                          {"json_allow_general_unicode_escapes", true}};
  return GrammarMatcher::compile("json_schema", dump_json(schema));
}

Result<GrammarMatcher> compile_text(std::string_view kind, const Json& source) {
  if (!source.is_string()) return fail(ErrorKind::kInvalidArgument, "it must be a string");
  const std::string_view text = source.get_ref<const std::string&>();
  for (std::size_t start = 0, end = 0; start < text.size(); start = end + 1) {
    end = kind == "regex" ? text.size() : std::min(text.find('\n', start), text.size());
    SEDUM_TRY(check_expression(text.substr(start, end - start)));
  }
  return GrammarMatcher::compile(kind, text);
}

// In the order of Jinja's `dictsort`, which ignores case.
void sort_properties(Json& schema) {
  if (!schema.is_structured()) return;
  for (Json& part : schema) sort_properties(part);
  if (!member(schema, "properties").is_object()) return;

  std::vector<std::pair<std::string, std::string>> keys;
  for (const auto& [key, value] : schema["properties"].items()) {
    keys.emplace_back(lower_case(key), key);
  }
  std::ranges::sort(keys);
  Json sorted = Json::object();
  for (const auto& [lower, key] : keys) sorted[key] = std::move(schema["properties"][key]);
  schema["properties"] = std::move(sorted);
}

// A function takes only the arguments that it lists, unless its schema speaks of others.
void close_arguments(Json& schema) {
  for (const char* key : {"additionalProperties", "patternProperties", "minProperties", "$ref",
                          "allOf", "anyOf", "oneOf", "const", "enum"}) {
    if (schema.contains(key)) return;
  }
  for (const Json& name : member(schema, "required")) {
    if (!name.is_string() || !member(schema, "properties").contains(name)) return;
  }
  schema["additionalProperties"] = false;
}

Result<Tool> compile_tool(const Json& function, const CallSyntax& syntax) {
  const std::string name = function["name"];
  Json schema = member(function, "parameters");
  schema.emplace("type", "object");
  close_arguments(schema);
  if (syntax.notation.is_sorted) sort_properties(schema);
  Result<GrammarMatcher> matcher = compile_schema(std::move(schema));
  if (matcher.ok() && !matcher->allows("{")) {
    matcher = fail(ErrorKind::kInvalidArgument, "they must be of the type `object`");
  }
  if (!matcher.ok()) {
    return about(formatted("the parameters of the tool `{}`", name), matcher.error());
  }
  return Tool{name, formatted("{}{}", name, syntax.after_name), *std::move(matcher)};
}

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

const Json& name_of(const Json& tool) { return member(member(tool, "function"), "name"); }

}  // namespace

Status read_format(const Json& format, Rules& rules) {
  const Json& type = member(format, "type");
  if (format.is_null() || type == "text") return {};
  const auto keep = [&](const char* part, Result<GrammarMatcher> matcher) -> Status {
    if (!matcher.ok()) return about(formatted("`response_format{}`", part), matcher.error());
    rules.format = *std::move(matcher);
    return {};
  };
  if (type == "json_object") return keep("", compile_schema({{"type", "object"}}));
  if (type == "json_schema") {
    return keep(".json_schema.schema",
                compile_schema(member(member(format, "json_schema"), "schema")));
  }
  if (type == "regex") return keep(".regex", compile_text("regex", member(format, "regex")));
  if (type == "grammar") return keep(".grammar", compile_text("lark", member(format, "grammar")));
  return fail(ErrorKind::kInvalidArgument,
              "`response_format` must have the `type` text, json_object, json_schema, regex or "
              "grammar");
}

Result<Json> check_tools(const Json& tools) {
  if (!tools.is_null() && (!tools.is_array() || tools.size() > kMaxTools)) {
    return fail(ErrorKind::kInvalidArgument, "`tools` must be a list of up to {}", kMaxTools);
  }
  Json checked = Json::array();
  std::set<std::string> names;
  for (const Json& tool : tools) {
    const std::string place = formatted("`tools[{}]`", checked.size());
    if (const Json& type = member(tool, "type"); !type.is_null() && type != "function") {
      return fail(ErrorKind::kInvalidArgument, "{} has the type {:.60}; only functions are offered",
                  place, dump_json(type));
    }
    Json function = tool.contains("function") ? tool["function"] : tool;
    if (const Status status = check_function(function); !status.ok()) {
      return about(place, status.error());
    }
    if (!names.insert(function["name"]).second) {
      return fail(ErrorKind::kInvalidArgument, "{} repeats the name {}", place,
                  dump_json(function["name"]));
    }
    function.erase("type");
    checked.push_back({{"type", "function"}, {"function", std::move(function)}});
  }
  return checked;
}

Status read_tool_choice(const Json& tools, const Json& choice, Rules& rules) {
  const bool is_named = member(choice, "type") == "function";
  const bool is_subset = member(choice, "type") == "allowed_tools";
  const Json& subset = member(choice, "allowed_tools");
  const Json& mode = is_subset ? member(subset, "mode") : choice;
  if (choice == "none") return {};
  if (!is_named && !choice.is_null() && mode != "auto" && mode != "required") {
    return fail(ErrorKind::kInvalidArgument,
                R"(`tool_choice` must be "auto", "none", "required" or )"
                R"({{"type": "function", "function": {{"name": ...}}}})");
  }
  rules.needs_call = is_named || mode == "required";
  rules.allows_several_calls &= !is_named;

  const Json chosen = is_named    ? Json::array({choice})
                      : is_subset ? member(subset, "tools")
                                  : tools;
  if (!chosen.is_array() || chosen.size() > kMaxTools || (rules.needs_call && chosen.empty())) {
    return fail(ErrorKind::kInvalidArgument, "`tool_choice` needs a list of `tools`");
  }
  for (const Json& wanted : chosen) {
    const auto found = std::find_if(tools.begin(), tools.end(), [&](const Json& tool) {
      return name_of(tool) == name_of(wanted);
    });
    if (found == tools.end()) {
      return fail(ErrorKind::kInvalidArgument,
                  "`tool_choice` names {:.60}, which is not in `tools`",
                  dump_json(name_of(wanted)));
    }
    SEDUM_ASSIGN(Tool tool, compile_tool((*found)["function"], *rules.syntax));
    const auto is_same = [&](const Tool& other) { return other.name == tool.name; };
    if (std::ranges::none_of(rules.tools, is_same)) rules.tools.push_back(std::move(tool));
  }
  return {};
}

}  // namespace sedum
