#include "chat/prepared_request.h"

#include <algorithm>

#include "chat/conversation.h"
#include "text/long_text.h"

namespace sedum {
namespace {

Result<EncodedPrompt> encode_raw_prompt(const ChatRequest& request, const Model& model,
                                        const PrepareOptions& options) {
  EncodedPrompt prompt;
  if (!request.prompt_text) {
    prompt.tokens = request.prompt_tokens;
    if (prompt.tokens.size() <= options.context || options.may_pass_context)
      prompt.text = model.tokenizer().decode(prompt.tokens);
    return prompt;
  }
  const std::string_view text = *request.prompt_text;
  SEDUM_ASSIGN(prompt.estimated_tokens, tokens_if_far_too_long({&text, 1}, model, options));
  if (prompt.estimated_tokens > 0) return prompt;
  SEDUM_ASSIGN(prompt.tokens, model.tokenizer().encode(text, {.add_special = true}));
  prompt.text = text;
  return prompt;
}

}  // namespace

bool ChatRequest::is_private(const PrivateReplies& earlier) const {
  const auto is_known = [&](const std::string& text) {
    return earlier.contains(options.cache_key, text);
  };
  const auto is_private_message = [&](const Message& message) {
    return message.is_private ||
           (message.role == Role::kAssistant &&
            (std::ranges::any_of(message.content.parts, is_known, &ContentPart::text) ||
             std::ranges::any_of(message.tool_calls, is_known, &ToolCall::id)));
  };
  return has_private_mark || std::ranges::any_of(messages, is_private_message);
}

Result<std::size_t> tokens_if_far_too_long(std::span<const std::string_view> texts,
                                           const Model& model, const PrepareOptions& options) {
  if (options.may_pass_context) return 0;
  SEDUM_ASSIGN(const std::optional<LongText> found,
               find_too_long(texts, options.context, model.tokenizer()));
  return found ? found->estimated_tokens : 0;
}

Result<PreparedRequest> prepare_request(const ChatRequest& request, const Model& model,
                                        const PrivateReplies& earlier, PrepareOptions options) {
  options.asked_context = std::max(options.context, options.asked_context);
  PreparedRequest prepared{.is_chat = !request.messages.empty(),
                           .is_private = request.is_private(earlier),
                           .answer_check = AnswerCheck(request.answer),
                           .options = request.options};
  if (request.route == RoutePolicy::kCloud && prepared.is_private) {
    return fail(ErrorKind::kInvalidArgument,
                R"(`route` must be "local" or "auto" for a private conversation)");
  }
  EncodedPrompt& prompt = prepared.prompt;
  if (prepared.is_chat) {
    SEDUM_TRY(prepare_conversation(request, model, options, prepared));
  } else {
    SEDUM_ASSIGN(prepared.rules, compile_rules(request.answer, nullptr));
    SEDUM_ASSIGN(prompt, encode_raw_prompt(request, model, options));
    if (!prompt.tokens.empty()) prepared.branch_points = {prompt.tokens.size() - 1};
  }
  // The session and its snapshots copy the tokens.
  constexpr std::size_t kCopiesOfTokens = 8;
  const std::size_t tokens = std::min(prompt.tokens.size(), options.context);
  SEDUM_TRY(prepared.memory.grow_to(prompt.text.size() + kCopiesOfTokens * sizeof(Token) * tokens));
  return prepared;
}

}  // namespace sedum
