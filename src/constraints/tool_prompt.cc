#include "constraints/tool_prompt.h"

#include <algorithm>

#include "text/json_member.h"

namespace sedum {
namespace {

constexpr std::string_view kProbeTools = R"([{"type": "function", "function": {
  "name": "probe", "description": "Sounds the depth.", "parameters": {"type": "object",
  "properties": {"depth": {"type": "integer", "description": "How deep."}}}}}])";

// Sterner wordings make a small model call something whatever it is asked.
std::string instructions_for(const Json& tools) {
  return formatted(
      "You are a helpful assistant. You talk with the user in plain words, and may also use these "
      "functions when a request needs one:\n<tools>{}</tools>\n\nA call looks like this: "
      R"(<tool_call>[{{"name": "function_name", "arguments": {{"parameter": "value"}}}}])"
      "</tool_call>\nIf none of the functions can be used, say so, and make no call. "
      "When you are given the results, tell the user in plain text.",
      write_json(tools));
}

std::string text_in(const Message& message) {
  const Content& content = message.content;
  return content.json ? write_json(*content.json) : content.joined();
}

void append_line(Message& message, const std::string& text) {
  const std::string before = text_in(message);
  message.content = Content::of(before.empty() ? text : formatted("{}\n{}", before, text));
}

// Results become the user's turn, since many templates refuse other roles, or two turns of one.
std::vector<Message> with_results_as_turns(std::vector<Message> messages) {
  std::vector<Message> turns;
  bool follows_result = false;
  for (Message& message : messages) {
    const bool is_result = message.role == Role::kTool;
    if (is_result) {
      message = {
          .role = Role::kUser,
          .content = Content::of(formatted("<tool_response>{}</tool_response>", text_in(message)))};
    }
    if (follows_result && message.role == Role::kUser) {
      append_line(turns.back(), text_in(message));
    } else {
      turns.push_back(std::move(message));
    }
    follows_result = is_result;
  }
  return turns;
}

}  // namespace

std::string describe_format(const ResponseFormat& format) {
  if (format.kind != ResponseFormat::Kind::kJsonSchema || !format.schema->is_object()) return "";
  Json schema = *format.schema;
  schema.erase("$schema");
  if (schema.empty()) return "";
  if (format.description) schema.emplace("description", Json(*format.description));
  return formatted("Answer with JSON that follows this schema:\n{}", write_json(schema));
}

std::vector<Message> with_instructions(std::vector<Message> messages, const std::string& text,
                                       InstructionPlace place) {
  Message& first = messages.front();
  const std::string own = first.content.joined();
  const char* gap = own.empty() ? "" : "\n\n";
  if (first.is_instruction()) {
    first.content = Content::of(formatted("{}{}{}", own, gap, text));
  } else if (place == InstructionPlace::kSystemMessage) {
    messages.insert(messages.begin(), {.role = Role::kSystem, .content = Content::of(text)});
  } else {
    first.content = Content::of(formatted("{}{}{}", text, gap, own));
  }
  return messages;
}

Result<ToolConvention> find_convention(const ChatTemplate& chat_template, const Json& variables,
                                       const Tokenizer& tokenizer) {
  const Json tools = parse_trusted_json(kProbeTools);
  const ToolCall call{.id = "call12345", .name = "probe", .arguments = share({{"depth", 1}})};
  const std::vector<Message> messages{
      {.role = Role::kUser, .content = Content::of("Go.")},
      {.role = Role::kAssistant, .content = Content::of(""), .tool_calls = {call}},
      {.role = Role::kTool, .content = Content::of("Done."), .tool_call_id = call.id}};
  SEDUM_ASSIGN(const std::string text,
               chat_template.render_example(
                   {.messages = messages, .tools = &tools, .variables = &variables}, tokenizer));
  const auto shows = [&](std::string_view part) { return text.find(part) != std::string::npos; };
  if (!shows("Sounds the depth.")) return ToolConvention();
  for (const CallSyntax& syntax : native_syntaxes()) {
    if (!shows(write_calls(syntax, {&call, 1}))) continue;
    return ToolConvention{
        .syntax = &syntax, .template_shows_tools = true, .template_shows_calls = true};
  }
  // LFM2's templates leave calls to the message's content.
  if (!tokenizer.find(python_syntax().open)) return ToolConvention();
  return ToolConvention{.syntax = &python_syntax(), .template_shows_tools = true};
}

bool has_calls_or_results(std::span<const Message> messages) {
  return std::ranges::any_of(messages, [](const Message& message) {
    return message.role == Role::kTool || !message.tool_calls.empty();
  });
}

Result<Prompt> render_with_tools(const ChatTemplate& chat_template, const ChatInput& input,
                                 const ToolConvention& convention, const Tokenizer& tokenizer) {
  if (convention.template_shows_calls) return chat_template.render(input, tokenizer);

  std::vector<Message> messages = input.messages;
  for (Message& message : messages) {
    if (message.tool_calls.empty()) continue;
    append_line(message, write_calls(*convention.syntax, message.tool_calls));
    message.tool_calls.clear();
  }
  const std::string markup = convention.syntax->markup();
  const auto render = [&](const std::vector<Message>& adapted, const Json* tools) {
    return chat_template.render({.messages = adapted,
                                 .tools = tools,
                                 .variables = input.variables,
                                 .visible_markup = markup,
                                 .image_mark = input.image_mark},
                                tokenizer);
  };
  if (convention.template_shows_tools) return render(messages, input.tools);

  messages = with_results_as_turns(std::move(messages));
  if (input.tools->empty()) return render(messages, nullptr);
  const std::string text = instructions_for(*input.tools);
  Result<Prompt> prompt =
      render(with_instructions(messages, text, InstructionPlace::kSystemMessage), nullptr);
  if (prompt.ok() || prompt.error().kind == ErrorKind::kOutOfMemory) return prompt;
  return render(with_instructions(std::move(messages), text, InstructionPlace::kFirstMessage),
                nullptr);
}

}  // namespace sedum
