#include "constraints/tool_prompt.h"

#include <algorithm>

#include "text/json_member.h"
#include "text/turn_mending.h"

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

// From the model's card (Hugging Face, Apache-2.0). It must be these very words.
std::string smollm2_instructions_for(const Json& tools) {
  return formatted(
      "You are an expert in composing functions. You are given a question and a set of possible "
      "functions. \nBased on the question, you will need to make one or more function/tool calls "
      "to achieve the purpose. \nIf none of the functions can be used, point it out and refuse to "
      "answer. \nIf the given question lacks the parameters required by the function, also point "
      "it out.\n\nYou have access to the following tools:\n<tools>{}</tools>\n\nThe output MUST "
      "strictly adhere to the following format, and NO other text MUST be included.\nThe example "
      "format is as follows. Please make sure the parameter type is correct. If no function call "
      "is needed, please make the tool calls an empty list '[]'.\n<tool_call>[\n"
      R"({{"name": "func_name1", "arguments": {{"argument1": "value1", "argument2": "value2"}}}},)"
      "\n... (more tool calls as required)\n]</tool_call>",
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

// For a model that is not told of tools, and would only imitate their markup. Each result is told
// in the user's turn, with the call that it answers.
std::vector<Message> with_calls_in_words(std::vector<Message> messages) {
  std::vector<Message> turns;
  std::vector<ToolCall> calls;  // Of the latest turn that made any, and not yet answered.
  for (auto message = messages.begin(); message != messages.end(); ++message) {
    if (message->role != Role::kTool) {
      const bool has_calls = !message->tool_calls.empty();
      if (has_calls) calls = std::exchange(message->tool_calls, {});
      if (!has_calls || !text_in(*message).empty()) turns.push_back(std::move(*message));
      continue;
    }
    auto call = std::ranges::find(calls, message->tool_call_id, &ToolCall::id);
    if (call == calls.end()) call = calls.begin();
    std::string tool = "A tool";
    if (call != calls.end()) {
      tool = formatted("The tool {}", call->name.value_or(""));
      if (call->arguments && !call->arguments->empty())
        tool += formatted(", given {},", write_json(*call->arguments));
      calls.erase(call);
    }
    const bool is_last = message + 1 == messages.end() || message[1].role != Role::kTool;
    if (turns.empty() || turns.back().role != Role::kUser)
      turns.push_back({.role = Role::kUser, .content = Content::of("")});
    const std::string before = text_in(turns.back());
    turns.back().content = Content::of(formatted(
        "{}{}{} returned:\n{}{}", before, before.empty() ? "" : "\n\n", tool, text_in(*message),
        is_last ? "\n\nAnswer me with the details of that result." : ""));
  }
  if (turns.empty()) turns.push_back({.role = Role::kUser, .content = Content::of("")});
  return turns;
}

// Phi's card lists the functions bare.
std::vector<Message> with_tools_in_system_key(std::vector<Message> messages, const Json& tools) {
  if (tools.empty()) return messages;
  if (!messages.front().is_instruction()) {
    messages =
        with_instructions(std::move(messages), "You are a helpful assistant with some tools.",
                          InstructionPlace::kSystemMessage);
  }
  Json functions = Json::array();
  for (const Json& tool : tools) functions.push_back(member(tool, "function"));
  messages.front().other_keys = share({{"tools", write_json(functions)}});
  return messages;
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
  using enum ToolConvention::Offer;
  if (!shows("Sounds the depth.")) {
    // SmolLM3 has the same name, and tokens for calls.
    if (shows("named SmolLM") && !tokenizer.find(hermes_syntax().open))
      return ToolConvention{.offer = kSmolLm2Words};
    if (!tokenizer.find(phi_syntax().open)) return ToolConvention();
    const std::vector<Message> keyed = with_tools_in_system_key({messages.front()}, tools);
    SEDUM_ASSIGN(
        const std::string shown,
        chat_template.render_example({.messages = keyed, .variables = &variables}, tokenizer));
    if (shown.find("Sounds the depth.") == std::string::npos) return ToolConvention();
    return ToolConvention{.syntax = &phi_syntax(), .offer = kInSystemKey};
  }
  for (const CallSyntax& syntax : native_syntaxes()) {
    if (!shows(write_calls(syntax, {&call, 1}))) continue;
    return ToolConvention{.syntax = &syntax, .offer = kByTemplate, .template_shows_calls = true};
  }
  // The rest leave calls to the message's content. SmolLM3's and Granite 3's tell the model how to
  // write them, and LFM2 has tokens for them.
  const auto in_content = [](const CallSyntax& syntax) {
    return ToolConvention{.syntax = &syntax, .offer = kByTemplate};
  };
  if (tokenizer.find(python_syntax().open)) return in_content(python_syntax());
  if (shows(formatted("{}\n{{\"name\": ", hermes_syntax().open)))
    return in_content(hermes_syntax());
  if (shows(formatted("{} followed by a JSON list", granite_syntax().open)))
    return in_content(granite_syntax());
  return ToolConvention();
}

bool has_calls_or_results(std::span<const Message> messages) {
  return std::ranges::any_of(messages, [](const Message& message) {
    return message.role == Role::kTool || !message.tool_calls.empty();
  });
}

Result<Prompt> render_with_tools(const ChatTemplate& chat_template, const ChatInput& input,
                                 const ToolConvention& convention, const Tokenizer& tokenizer) {
  if (convention.template_shows_calls) return render_any_turns(chat_template, input, tokenizer);

  using enum ToolConvention::Offer;
  if (convention.syntax == &plain_syntax() && input.tools->empty())
    return render_any_turns(chat_template, input.with(with_calls_in_words(input.messages)),
                            tokenizer);

  std::vector<Message> messages = input.messages;
  for (Message& message : messages) {
    if (message.tool_calls.empty()) continue;
    append_line(message, write_calls(*convention.syntax, message.tool_calls));
    message.tool_calls.clear();
  }
  const std::string markup = convention.syntax->markup();
  const auto render = [&](const std::vector<Message>& adapted, const Json* tools) {
    ChatInput whole = input.with(adapted);
    whole.tools = tools;
    whole.visible_markup = markup;
    return render_any_turns(chat_template, whole, tokenizer);
  };
  if (convention.offer == kByTemplate) return render(messages, input.tools);
  if (convention.offer == kInSystemKey)
    return render(with_tools_in_system_key(std::move(messages), *input.tools), nullptr);

  const std::string text = convention.offer == kSmolLm2Words
                               ? smollm2_instructions_for(*input.tools)
                               : instructions_for(*input.tools);
  return render(with_instructions(with_results_as_turns(std::move(messages)), text,
                                  InstructionPlace::kSystemMessage),
                nullptr);
}

}  // namespace sedum
