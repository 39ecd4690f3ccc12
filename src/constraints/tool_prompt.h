// Telling a model what its chat template has no place for: tools, earlier calls and their results,
// and the schema of an answer.
#pragma once

#include "constraints/answer.h"
#include "constraints/call_syntax.h"
#include "text/chat_template.h"

namespace sedum {

// What to tell a model whose answer must fit `format`, or nothing. A grammar alone makes it write
// valid JSON, but not what the keys and their descriptions ask for.
std::string describe_format(const ResponseFormat& format);

enum class InstructionPlace { kSystemMessage, kFirstMessage };

// Adds text at the start of a conversation, where later turns can reuse what was computed for it.
// kFirstMessage is for templates that have no system role. The messages are flattened ones.
std::vector<Message> with_instructions(std::vector<Message> messages, const std::string& text,
                                       InstructionPlace place);

struct ToolConvention {
  const CallSyntax* syntax = &plain_syntax();
  bool template_shows_tools = false;  // And their results.
  bool template_shows_calls = false;
};

// Names and families are no guide, since fine-tunes change their templates. So this renders a call,
// and sees how it comes out. It fails only for want of memory.
Result<ToolConvention> find_convention(const ChatTemplate& chat_template, const Json& variables,
                                       const Tokenizer& tokenizer);

bool has_calls_or_results(std::span<const Message> messages);

// Writes into the messages, which are flattened ones, whatever the template would leave out. The
// list of tools may be empty.
Result<Prompt> render_with_tools(const ChatTemplate& chat_template, const ChatInput& input,
                                 const ToolConvention& convention, const Tokenizer& tokenizer);

}  // namespace sedum
