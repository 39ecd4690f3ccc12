#include "constraints/call_syntax.h"

#include <nlohmann/json.hpp>

namespace sedum {
namespace {

constexpr Notation kJsonNotation{.has_python_words = false};

constexpr CallSyntax kPlain{.name = "plain",
                            .open = "<tool_call>",
                            .before_name = R"([{"name": ")",
                            .after_name = R"(", "arguments": {)",
                            .notation = kJsonNotation,
                            .between = R"(}, {"name": ")",
                            .close = "}]</tool_call>",
                            .none = "[]</tool_call>"};

constexpr CallSyntax kPhi{.name = "phi",
                          .open = "<|tool_call|>",
                          .before_name = kPlain.before_name,
                          .after_name = kPlain.after_name,
                          .notation = kJsonNotation,
                          .between = kPlain.between,
                          .close = "}]<|/tool_call|>"};

// Granite 3.1's template asks for the first marker, but the model writes the other.
constexpr CallSyntax kGranite{.name = "granite",
                              .open = kPhi.open,
                              .other_open = kPlain.open,
                              .before_name = kPlain.before_name,
                              .after_name = kPlain.after_name,
                              .notation = kJsonNotation,
                              .between = kPlain.between,
                              .close = "}]"};

constexpr std::array kNative{
    CallSyntax{.name = "python",
               .open = "<|tool_call_start|>",
               .before_name = "[",
               .after_name = "(",
               .notation = {.end = ")", .assign = "=", .quotes = {"\"", "'"}},
               .between = ", ",
               .close = "]<|tool_call_end|>"},
    CallSyntax{.name = "hermes",
               .open = "<tool_call>",
               .before_name = "\n{\"name\": \"",
               .after_name = R"(", "arguments": {)",
               .notation = kJsonNotation,
               .close = "}\n</tool_call>",
               .repeats = true,
               .gap = "\n"},
    CallSyntax{.name = "tags",
               .open = "<tool_call>",
               .before_name = "\n<function=",
               .after_name = ">\n",
               .notation = {.end = "</function>", .assign = ">", .is_tagged = true},
               .close = "\n</tool_call>",
               .repeats = true,
               .gap = "\n"},
    CallSyntax{.name = "gemma",
               .open = "<|tool_call>",
               .before_name = "call:",
               .after_name = "{",
               .notation = {.assign = ":",
                            .comma = ",",
                            .colon = ":",
                            .quotes = {R"(<|"|>)"},
                            .has_escapes = false,
                            .has_bare_keys = true,
                            .is_sorted = true},
               .close = "<tool_call|>",
               .repeats = true,
               .yields = "<|tool_response>"},
    CallSyntax{.name = "llama",
               .open = R"({"name")",
               .before_name = R"(: ")",
               .after_name = R"(", "parameters": {)",
               .notation = kJsonNotation,
               .close = "}",
               .only_at_start = true},
    CallSyntax{.name = "mistral",
               .open = "[TOOL_CALLS]",
               .after_name = "[ARGS]{",
               .notation = kJsonNotation,
               .repeats = true},
    kPhi,
    kGranite,  // After Phi's, which only adds a closing marker to it.
};

std::string write_value(const Notation& notation, const Json& value) {
  if (value.is_string() && !notation.has_escapes) {
    return formatted("{0}{1}{0}", notation.quotes[0], value.get_ref<const std::string&>());
  }
  if (notation.has_python_words && notation.has_escapes && !notation.is_tagged) {
    if (value.is_null()) return "None";
    if (value.is_boolean()) return value == true ? "True" : "False";
  }
  if (!value.is_structured()) return dump_json(value);

  std::string text;
  for (const auto& [key, item] : value.items()) {
    if (!text.empty()) text += notation.comma;
    if (value.is_object()) {
      text += formatted("{}{}", notation.has_bare_keys ? key : dump_json(key), notation.colon);
    }
    text += write_value(notation, item);
  }
  return value.is_object() ? "{" + text + "}" : "[" + text + "]";
}

std::string write_arguments(const Notation& notation, const Json& arguments) {
  std::string text;
  for (const auto& [key, value] : arguments.items()) {
    if (notation.is_tagged) {
      text += formatted("{}{}{}\n{}{}\n", kParameterOpen, key, notation.assign,
                        value.is_string() ? value.get<std::string>() : write_json(value),
                        kParameterClose);
      continue;
    }
    if (!text.empty()) text += notation.comma;
    text += notation.assign.empty() ? dump_json(key).append(notation.colon)
                                    : formatted("{}{}", key, notation.assign);
    text += write_value(notation, value);
  }
  return text.append(notation.end);
}

}  // namespace

std::string CallSyntax::markup() const {
  return formatted("{} {} {} {}", open, after_name, close, notation.quotes[0]);
}

std::vector<std::string> CallSyntax::stray_markers() const {
  std::vector<std::string> markers;
  if (open == kPlain.open || other_open == kPlain.open)
    markers = {"<tool_response>", "</tool_response>", "</tool_call>"};
  if (!only_at_start) markers.emplace_back(open);
  for (const std::string_view optional : {other_open, yields}) {
    if (!optional.empty()) markers.emplace_back(optional);
  }
  return markers;
}

std::span<const CallSyntax> native_syntaxes() { return kNative; }
const CallSyntax& python_syntax() { return kNative[0]; }
const CallSyntax& hermes_syntax() { return kNative[1]; }
const CallSyntax& granite_syntax() { return kGranite; }
const CallSyntax& phi_syntax() { return kPhi; }
const CallSyntax& plain_syntax() { return kPlain; }

std::string write_calls(const CallSyntax& syntax, std::span<const ToolCall> calls) {
  const std::string start = formatted("{}{}", syntax.open, syntax.before_name);
  const std::string between = syntax.between.empty()
                                  ? formatted("{}{}{}", syntax.close, syntax.gap, start)
                                  : std::string(syntax.between);
  std::string text;
  for (const ToolCall& call : calls) {
    if (!call.name) continue;
    const bool has_arguments = call.arguments && call.arguments->is_object();
    text += formatted("{}{}{}{}", text.empty() ? start : between, *call.name, syntax.after_name,
                      write_arguments(syntax.notation, has_arguments ? *call.arguments : Json()));
  }
  return text.empty() ? text : text.append(syntax.close);
}

std::string write_json(const Json& value) { return write_value(kJsonNotation, value); }

}  // namespace sedum
