// Showing tools, earlier calls and their results to a model, whatever its template knows of them.
#pragma once

#include "constraints/call_syntax.h"
#include "text/chat_template.h"

namespace sedum {

struct ToolConvention {
  const CallSyntax* syntax = &plain_syntax();
  bool template_shows_tools = false;  // And their results.
  bool template_shows_calls = false;
};

// Names and families are no guide, since fine-tunes change their templates. So this renders a call,
// and sees how it comes out.
ToolConvention find_convention(const ChatTemplate& chat_template, const Json& variables,
                               const Tokenizer& tokenizer);

// Whether the messages have any call or result.
bool speaks_of_tools(const Json& messages);

// Writes into the messages whatever the template would leave out. `tools` may be empty.
Result<Prompt> render_with_tools(const ChatTemplate& chat_template, const ChatInput& input,
                                 const ToolConvention& convention, const Tokenizer& tokenizer);

}  // namespace sedum
