#include "constraints/answer_check.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/build.h"
#include "constraints/allowance.h"
#include "constraints/grammar_matcher.h"
#include "constraints/json_member.h"
#include "constraints/request_parts.h"
#include "foreign/buffer.h"

namespace sedum {
namespace {

// For an ordinary schema and answer.
constexpr std::size_t kLeastValidatorBytes = 1 << 20;
// The validator compiles its metaschemas when it is first used, and cannot be stopped meanwhile.
constexpr std::size_t kMetaschemaBytes = 1 << 20;

Status validate(std::string_view subject, std::string_view schema, std::string_view json) {
  std::string fault;
  Reservation memory;
  const Status status = with_allowance(
      memory, kMetaschemaBytes + kLeastValidatorBytes,
      [&](std::size_t bytes, std::size_t& next_try) -> Status {
        bool needs_memory = false;
        ForeignBuffer buffer;
        if (!sedum_foreign_validate({schema.data(), schema.size()}, {json.data(), json.size()},
                                    bytes - kMetaschemaBytes, &needs_memory, buffer.out())) {
          if (needs_memory) next_try = 2 * bytes;
          return buffer.error(ErrorKind::kInvalidArgument);
        }
        fault = buffer.error(ErrorKind::kInvalidAnswer).message;
        return {};
      });
  if (!status.ok()) return about(formatted("checking the schema of {}", subject), status.error());
  if (fault.empty()) return {};
  return fail(ErrorKind::kInvalidAnswer, "{} does not satisfy its schema: {}", subject, fault);
}

}  // namespace

Result<AnswerCheck> AnswerCheck::from(const Json& request) {
  AnswerCheck check;
  if constexpr (kChatOnly) return check;
  SEDUM_ASSIGN(const ResponseFormat format, parse_format(member(request, "response_format")));
  check.format_kind_ = format.kind;
  if (format.kind == "json_schema") {
    check.format_ = dump_json(*format.source);
  } else if (!format.kind.empty()) {
    check.format_ = *format.source;
  }

  SEDUM_ASSIGN(const Json tools, check_tools(member(request, "tools")));
  SEDUM_ASSIGN(const ToolChoice choice, parse_tool_choice(tools, member(request, "tool_choice")));
  for (const Json* function : choice.functions) {
    check.functions_.push_back({member(*function, "name"), dump_json(parameters_of(*function))});
  }
  check.needs_call_ = choice.needs_call;
  check.allows_several_calls_ = member(request, "parallel_tool_calls") != false;
  return check;
}

Status AnswerCheck::check(const Json& done) const {
  // Such a build refuses every format and tool.
  if constexpr (kChatOnly) return {};
  const Json& calls = member(done, "tool_calls");
  for (const Json& call : calls) SEDUM_TRY(check_call(call));
  if (calls.size() > 1 && !allows_several_calls_) {
    return fail(ErrorKind::kInvalidAnswer,
                "the answer has {} calls, but `parallel_tool_calls` is false", calls.size());
  }
  const Json& reason = member(done, "finish_reason");
  if (!calls.empty() || (reason != "stop" && reason != "tool_calls")) return {};
  if (needs_call_ || reason == "tool_calls") {
    return fail(ErrorKind::kInvalidAnswer, "the answer calls no tool, but {}",
                needs_call_ ? "`tool_choice` requires a call" : "it ends with `tool_calls`");
  }
  const Json& text = member(done, "text");
  if (format_kind_.empty()) return {};
  return check_text(text.is_string() ? text.get<std::string>() : "");
}

Status AnswerCheck::check_text(const std::string& text) const {
  if (format_kind_ == "json_schema") return validate("the answer", format_, text);
  Result<GrammarMatcher> matcher = GrammarMatcher::compile(format_kind_, format_);
  if (!matcher.ok()) return about("`response_format`", matcher.error());
  Reservation step_memory;
  SEDUM_TRY(reserve_under_ceiling(step_memory, GrammarMatcher::step_bytes()));
  const char* what = format_kind_ == "regex" ? "regular expression" : "grammar";
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    const std::string_view byte(&text[offset], 1);
    if (!matcher->allows(byte)) {
      return fail(ErrorKind::kInvalidAnswer, "the answer stops matching its {} at byte {}", what,
                  offset);
    }
    SEDUM_TRY(matcher->take(byte));
  }
  if (matcher->may_end()) return {};
  return fail(ErrorKind::kInvalidAnswer, "the answer ends before its {} does", what);
}

Status AnswerCheck::check_call(const Json& call) const {
  const Json& name = member(call, "name");
  const auto function = std::ranges::find_if(
      functions_, [&](const Function& offered) { return name == offered.name; });
  if (function == functions_.end()) {
    return fail(ErrorKind::kInvalidAnswer,
                "the answer calls {:.130}, which `tools` and `tool_choice` do not offer",
                dump_json(name));
  }
  const Json& arguments = member(call, "arguments");
  return validate(formatted("the call of `{}`", function->name), function->schema,
                  arguments.is_string() ? arguments.get<std::string>() : dump_json(arguments));
}

}  // namespace sedum
