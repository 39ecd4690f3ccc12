#include "constraints/answer.h"

#include "text/json_member.h"

namespace sedum {

std::string_view ResponseFormat::place() const {
  if (kind == Kind::kJsonSchema) return "`response_format.json_schema.schema`";
  if (kind == Kind::kRegex) return "`response_format.regex`";
  return kind == Kind::kGrammar ? "`response_format.grammar`" : "`response_format`";
}

Json ToolDefinition::parameters() const {
  Json schema = member(*function, "parameters");
  schema.emplace("type", "object");
  return schema;
}

Json tools_to_json(std::span<const ToolDefinition> tools) {
  Json json = Json::array();
  for (const ToolDefinition& tool : tools)
    json.push_back({{"type", "function"}, {"function", *tool.function}});
  return json;
}

Json Answer::Call::parsed_arguments() const {
  Result<Json> parsed = parse_json(arguments);
  return parsed.ok() ? *std::move(parsed) : Json(arguments);
}

}  // namespace sedum
