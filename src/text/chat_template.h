// A model's own Jinja template, rendered to the same bytes as Transformers' apply_chat_template.
//
// A built-in format for each family was rejected, because fine-tunes change their templates. The
// result is a Prompt and not a string, so that a user who types "<|im_end|>" cannot end a turn.
#pragma once

#include <memory>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "base/result.h"
#include "text/prompt.h"
#include "text/tokenizer.h"

namespace sedum {

struct Message;

struct ChatInput {
  const std::vector<Message>& messages;
  const Json* tools = nullptr;      // An array in OpenAI's shape.
  const Json* variables = nullptr;  // An object: bos_token, eos_token, enable_thinking, ...
  bool add_generation_prompt = true;
  // Control tokens that are spelled here stay tokens in an assistant's content.
  std::string_view visible_markup;
  // Where a message's content spells this, the template is given an attachment. See
  // Content::joined.
  std::string_view attachment_mark;

  ChatInput with(const std::vector<Message>& others) const {
    return {others, tools, variables, add_generation_prompt, visible_markup, attachment_mark};
  }
};

// Cheap to copy, and safe to render from many threads at once.
class ChatTemplate {
 public:
  // Syntax errors are reported here, as kUnsupported.
  static Result<ChatTemplate> compile(std::string_view source);

  // Whatever spells one of the tokenizer's added tokens in a user, system or tool message, or in a
  // tool's description, comes back in a content span. Media is kUnsupported, and other
  // errors are of kind kInvalidArgument.
  Result<Prompt> render(const ChatInput& input, const Tokenizer& tokenizer) const;
  // The same for a small, fixed conversation that is rendered to learn the template's habits. The
  // last few results are remembered. A refusal gives no text, and only want of memory is an error.
  Result<std::string> render_example(const ChatInput& input, const Tokenizer& tokenizer) const;

 private:
  struct Shared;
  explicit ChatTemplate(std::shared_ptr<Shared> shared) : shared_(std::move(shared)) {}

  std::shared_ptr<Shared> shared_;
};

}  // namespace sedum
