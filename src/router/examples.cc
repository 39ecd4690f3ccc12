#include "router/examples.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/checksum.h"

namespace sedum::router {
namespace {

constexpr std::size_t kMaxExamples = 5000;
constexpr std::size_t kMostCalls = 8;

// Iterating over a lone value visits that value.
std::vector<std::string> texts_in(const Json& values) {
  std::vector<std::string> texts;
  for (const Json& value : values) {
    const std::string text = value.is_string() ? value.get<std::string>() : dump_json(value);
    if (!value.is_structured() && !value.is_null() && !text.empty()) texts.push_back(text);
  }
  return texts;
}

std::uint64_t checksum_of(const Json& line, const char* key) {
  return checksum(bytes_of(dump_json(line.value(key, Json()))));
}

bool is_expected_call(const Json& call) {
  return call.is_object() && call.value("name", Json()).is_string() &&
         call.value("arguments", Json::object()).is_object();
}

Status read_expectations(const Json& line, Example& example) {
  if (const Json label = line.value("needs_cloud", Json()); label.is_boolean())
    example.needs_cloud = label;
  example.answers = texts_in(line.value("answer", Json()));
  example.includes = texts_in(line.value("includes", Json()));
  example.excludes = texts_in(line.value("excludes", Json()));
  if (const Json calls = line.value("calls", Json()); !calls.is_null()) {
    if (!calls.is_array() || calls.size() > kMostCalls ||
        !std::ranges::all_of(calls, is_expected_call)) {
      return fail(ErrorKind::kInvalidArgument,
                  "`calls` must list up to {} objects, each with a `name` and any `arguments`",
                  kMostCalls);
    }
    example.calls = share(calls);
  }
  if (!example.answers.empty() || example.needs_cloud || example.calls ||
      line.contains("includes") || line.contains("excludes")) {
    return {};
  }
  return fail(ErrorKind::kInvalidArgument,
              "it needs an `answer` (text, a number or a list of them), `calls`, `includes` or "
              "`needs_cloud`");
}

}  // namespace

Result<Example> read_example(const Json& line) {
  if (!line.is_object()) return fail(ErrorKind::kInvalidArgument, "it must be an object");
  const Json prompt = line.value("prompt", Json());
  Json request{{"messages", prompt.is_string()
                                ? Json::array({{{"role", "user"}, {"content", prompt}}})
                                : line.value("messages", Json())}};
  const Json& messages = request["messages"];
  if (!messages.is_array() || messages.empty() || !messages.back().is_object()) {
    return fail(ErrorKind::kInvalidArgument, "it needs a `prompt` that is text, or `messages`");
  }
  const Json question = messages.back().value("content", Json());
  for (const char* key :
       {"tools", "tool_choice", "response_format", "chat_template_kwargs", "max_tokens"}) {
    if (line.contains(key)) request[key] = line[key];
  }
  Example example{.request = dump_json(request),
                  .question = question.is_string() ? question : "",
                  .has_tools = !line.value("tools", Json()).empty(),
                  .tools_checksum = checksum_of(line, "tools"),
                  .kind = static_cast<std::uint32_t>(checksum_of(line, "kind")),
                  .is_list = line.value("answer", Json()).is_array(),
                  .cloud_is_right = line.value("cloud_correct", Json()) != false};

  SEDUM_TRY(read_expectations(line, example));
  if (const Json id = line.value("id", Json()); id.is_string()) example.name = id;
  return example;
}

Result<std::vector<Example>> read_examples(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::vector<Example> examples;
  for (std::size_t number = 1; !text.empty(); ++number) {
    const std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    if (line.find_first_not_of(" \t\r") == std::string_view::npos) continue;
    if (examples.size() == kMaxExamples) {
      return fail(ErrorKind::kInvalidArgument, "there are more than {} examples; use a sample",
                  kMaxExamples);
    }
    const Result<Json> parsed = parse_json(line);
    Result<Example> example = parsed.ok() ? read_example(*parsed) : parsed.error();
    if (!example.ok()) return about(formatted("line {} of the examples", number), example.error());
    if (example->name.empty()) example->name = formatted("line {}", number);
    examples.push_back(*std::move(example));
  }
  return examples;
}

}  // namespace sedum::router
