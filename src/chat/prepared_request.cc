// Turns a conversation into a prompt: renders it, drops its oldest turns if it must and may, and
// finds the places in it that a later request is likely to branch from.
//
// Templates differ in where they put things, and some rewrite earlier turns. So lengths and places
// are found by rendering, and never by adding up messages. An ordinary request is rendered once.
// Finding where its system prompt ends takes a rendering of that alone, truncation usually takes
// one or two more, and a model whose state cannot be rewound takes two for its branch points.
#include "chat/prepared_request.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "chat/request_attachments.h"
#include "constraints/tool_prompt.h"
#include "runtime/prefix_cache.h"
#include "text/long_text.h"
#include "text/turn_mending.h"

namespace sedum {
namespace {

// A role, a text and the markup around them.
constexpr std::size_t kLeastTokensPerMessage = 3;

// If `texts`, which a prompt will hold, are far past the context, this estimates their tokens, and
// the prompt is not to be made. Otherwise it gives zero.
Result<std::size_t> tokens_if_far_too_long(std::span<const std::string_view> texts,
                                           const Model& model, const PrepareOptions& options) {
  if (options.may_pass_context) return 0;
  SEDUM_ASSIGN(const std::optional<LongText> found,
               find_too_long(texts, options.context, model.tokenizer()));
  return found ? found->estimated_tokens : 0;
}

// A template would end the turn that is to be continued. So this follows its text, and the prompt
// is cut there. Its space shows whether the template trims the text.
constexpr std::string_view kContinuesHere = "\uE000here ";

Result<Prompt> cut_to_continue(const Prompt& whole) {
  const std::string& text = whole.text();
  std::size_t end = text.rfind(kContinuesHere.substr(0, kContinuesHere.size() - 1));
  if (end == std::string::npos) {
    return fail(ErrorKind::kInvalidArgument,
                "the chat template does not show the last message, so it cannot be continued");
  }
  if (end > 0 && text.compare(end, kContinuesHere.size(), kContinuesHere) != 0)
    end = text.find_last_not_of(" \t\r\n", end - 1) + 1;
  Prompt prompt;
  prompt.append(whole, {0, end});
  return prompt;
}

// The messages to render: the instructions at the start, which are always kept, then those from
// `first` up to `end`, and then a made-up one for each of `further`.
struct Selection {
  std::size_t first;
  std::size_t end;
  std::vector<Role> further;
};

class Renderer {
 public:
  Renderer(const ChatRequest& request, const Model& model, const PrepareOptions& options,
           RequestAttachments attachments)
      : messages_(request.messages),
        opening_(std::ranges::find_if_not(messages_, &Message::is_instruction) - messages_.begin()),
        continues_(request.continues_last_message()),
        model_(model),
        options_(options),
        attachments_(std::move(attachments)),
        variables_(Json::object()),
        tools_(request.answer.hides_tools ? Json::array() : tools_to_json(request.answer.tools)) {
    for (const auto& [key, value] : model.settings().template_variables) variables_[key] = value;
    if (request.template_variables) variables_.update(*request.template_variables);
  }

  // Null if the request has nothing to do with tools.
  Result<const CallSyntax*> find_syntax() {
    if (!shows_tools() && !has_calls_or_results(messages_)) return nullptr;
    SEDUM_ASSIGN(convention_,
                 find_convention(*model_.chat_template(), variables_, model_.tokenizer()));
    return convention_->syntax;
  }

  const std::vector<Message>& messages() const { return messages_; }
  // How many messages at the start are instructions.
  std::size_t opening() const { return opening_; }
  bool shows_tools() const { return !tools_.empty(); }
  void hide_tools() { tools_ = Json::array(); }
  bool only_calls_or_declines() const {
    return convention_ && convention_->only_calls_or_declines();
  }
  bool shows_format() const { return !format_.empty(); }
  void show_format(std::string description) { format_ = std::move(description); }

  Result<EncodedPrompt> render_from(std::size_t first) const {
    return render({first, messages_.size()});
  }

  // How many of the prompt's tokens would stay if the conversation were `other` instead.
  std::size_t branch_point(const Selection& other, const EncodedPrompt& prompt) const {
    const Result<EncodedPrompt> branch = render(other);
    if (!branch.ok()) return 0;
    return std::min(common_length(prompt.tokens, branch->tokens), prompt.tokens.size() - 1);
  }

 private:
  Result<EncodedPrompt> render(const Selection& selection) const {
    std::vector<const Message*> chosen;
    for (std::size_t index = 0; index < selection.end; ++index) {
      if (index < opening_ || index >= selection.first) chosen.push_back(&messages_[index]);
    }
    SEDUM_ASSIGN(std::size_t estimate,
                 tokens_if_far_too_long(shown_texts(chosen), model_, options_));
    if (estimate == 0 && chosen.size() > options_.context && !options_.may_pass_context)
      estimate = chosen.size() * kLeastTokensPerMessage;
    if (estimate > 0) return EncodedPrompt{.estimated_tokens = estimate};

    const bool continues = continues_ && selection.further.empty();
    SEDUM_ASSIGN(Prompt prompt, prompt_for(chosen, selection.further, continues));
    if (continues) {
      SEDUM_ASSIGN(prompt, cut_to_continue(prompt));
    }
    if (kHasImages && !attachments_.empty()) return attachments_.encode(prompt, chosen);
    const std::string_view text = prompt.text();
    SEDUM_ASSIGN(estimate, tokens_if_far_too_long({&text, 1}, model_, options_));
    if (estimate > 0) return EncodedPrompt{.estimated_tokens = estimate};
    SEDUM_ASSIGN(std::vector<Token> tokens, model_.tokenizer().encode(prompt));
    return EncodedPrompt{.text = prompt.text(), .tokens = std::move(tokens)};
  }

  // The texts that every template shows. Many leave out the reasoning of earlier replies.
  std::vector<std::string_view> shown_texts(std::span<const Message* const> chosen) const {
    const std::string_view reasoning_close = model_.settings().reasoning_close;
    std::vector<std::string_view> texts;
    for (const Message* message : chosen) {
      for (const ContentPart& part : message->content.parts) {
        if (part.kind != ContentPart::Kind::kText) continue;
        std::string_view shown = part.text;
        if (!reasoning_close.empty() && message->role == Role::kAssistant) {
          if (const std::size_t end = shown.rfind(reasoning_close); end != shown.npos)
            shown.remove_prefix(end);
        }
        texts.push_back(shown);
      }
    }
    return texts;
  }

  Result<Prompt> prompt_for(std::span<const Message* const> chosen, std::span<const Role> further,
                            bool continues) const {
    std::size_t bytes = 0;
    for (const Message* message : chosen) {
      bytes += held_bytes(*message);
      for (const ContentPart& part : message->content.parts)
        bytes -= part.is_attachment() ? part.text.size() : 0;
    }
    // For this copy of the messages, and the one that is told of tools or of a format.
    SEDUM_ASSIGN(const Reservation room, Reservation::of(2 * bytes));
    std::vector<Message> messages;
    messages.reserve(chosen.size() + further.size());
    for (const Message* message : chosen)
      messages.push_back(message->flattened(attachments_.mark()));
    for (const Role role : further) messages.push_back({.role = role, .content = Content::of("~")});
    if (continues) {
      Content& last = messages.back().content;
      last = Content::of(last.joined().append(kContinuesHere));
    }
    if (!kHasConstraints || !shows_format()) return apply_template(messages, continues);

    // Some templates drop a system message without a word.
    const std::string_view first_line = std::string_view(format_).substr(0, format_.find('\n'));
    Result<Prompt> prompt = apply_template(
        with_instructions(messages, format_, InstructionPlace::kSystemMessage), continues);
    const bool is_settled = !prompt.ok() || prompt->text().find(first_line) != std::string::npos;
    if (is_settled || messages.front().is_instruction()) return prompt;
    return apply_template(
        with_instructions(std::move(messages), format_, InstructionPlace::kFirstMessage),
        continues);
  }

  Result<Prompt> apply_template(const std::vector<Message>& messages, bool continues) const {
    const ChatTemplate& chat_template = *model_.chat_template();
    const ChatInput input{.messages = messages,
                          .tools = &tools_,
                          .variables = &variables_,
                          .add_generation_prompt = !continues,
                          .attachment_mark = attachments_.mark()};
    return convention_ ? render_with_tools(chat_template, input, *convention_, model_.tokenizer())
                       : render_any_turns(chat_template, input, model_.tokenizer());
  }

  const std::vector<Message>& messages_;
  std::size_t opening_;
  bool continues_;
  const Model& model_;
  const PrepareOptions& options_;
  RequestAttachments attachments_;
  Json variables_;
  Json tools_;
  std::string format_;
  std::optional<ToolConvention> convention_;
};

// A place at which the kept part of a conversation may start.
struct Cut {
  std::size_t first;           // The index of the message there.
  std::size_t kept_bytes = 0;  // About how much is kept, as JSON.
};

// The first cut keeps everything. The others are at user messages about a quarter of the context
// apart, and at the last. They depend only on what is before them, so that one cut serves for
// several turns, and so does what has been computed after it.
std::vector<Cut> cuts_in(const Renderer& renderer, std::size_t context) {
  constexpr std::size_t kBytesForAttachments = 1024;  // Their data says nothing of their tokens.
  const std::vector<Message>& messages = renderer.messages();
  std::vector<Cut> cuts{{renderer.opening()}};
  Cut last_turn = cuts.front();
  std::size_t since_cut = 0;  // In bytes, of which about four make a token.
  std::size_t opening_bytes = 0;
  std::size_t turn_bytes = 0;
  for (std::size_t index = 0; index < messages.size(); ++index) {
    const Message& message = messages[index];
    if (index < renderer.opening()) {
      opening_bytes += message.json_bytes;
      continue;
    }
    if (message.role == Role::kUser && since_cut > 0) {
      last_turn = {index, turn_bytes};
      if (since_cut >= context) {
        cuts.push_back(last_turn);
        since_cut = 0;
      }
    }
    const bool has_attachment = message.content.has_attachment();
    since_cut += has_attachment ? context : message.json_bytes;
    turn_bytes += has_attachment ? kBytesForAttachments : message.json_bytes;
  }
  if (cuts.back().first != last_turn.first) cuts.push_back(last_turn);
  // So far, each has the bytes that it drops.
  for (Cut& cut : cuts) cut.kept_bytes = opening_bytes + turn_bytes - cut.kept_bytes;
  return cuts;
}

bool lacks_memory(const Result<EncodedPrompt>& prompt) {
  return !prompt.ok() && prompt.error().kind == ErrorKind::kOutOfMemory;
}

// A long conversation may also pass the template's own limits, which is kContextFull.
bool is_refused(const Result<EncodedPrompt>& prompt) {
  return !prompt.ok() && !lacks_memory(prompt) && prompt.error().kind != ErrorKind::kContextFull;
}

// Gives the longest end of the conversation that fits, or else the shortest, and sets `first` to
// where that starts. Each try is where the last one's tokens per byte say that the limit falls. So
// two are usually enough, and a long history is not rendered only to be dropped.
Result<EncodedPrompt> render_longest_fit(const Renderer& renderer, std::size_t context,
                                         std::size_t most_tokens, std::size_t& first) {
  constexpr int kTriesBeforeBisecting = 4;
  const std::vector<Cut> cuts = cuts_in(renderer, context);
  std::size_t low = 0;             // The cuts before this one keep too much.
  std::size_t high = cuts.size();  // Those from this one on fit.
  std::size_t bytes_that_fit = 4 * most_tokens;
  const auto cut_to_try = [&](int tries) {
    if (tries >= kTriesBeforeBisecting) return (low + high) / 2;
    std::size_t at = low;
    while (at + 1 < high && cuts[at].kept_bytes > bytes_that_fit) ++at;
    return at;
  };

  Result<EncodedPrompt> best = EncodedPrompt();
  for (int tries = 0; low < high; ++tries) {
    std::size_t at = cut_to_try(tries);
    Result<EncodedPrompt> prompt = renderer.render_from(cuts[at].first);
    // Messages that the template refuses may be dropped only from a conversation that is too long.
    if (is_refused(prompt) && low == 0 && at > 0) {
      at = 0;
      prompt = renderer.render_from(cuts[at].first);
    }
    // A passing shortage of memory must not decide how much of a conversation the model sees.
    if (lacks_memory(prompt) || (is_refused(prompt) && at == 0)) return prompt;

    const bool fits = prompt.ok() && prompt->length() <= most_tokens;
    if (prompt.ok())
      bytes_that_fit =
          saturated_size(std::uint64_t{cuts[at].kept_bytes} * most_tokens / (prompt->length() + 1));
    if (fits || at + 1 == cuts.size()) {
      best = std::move(prompt);
      first = cuts[at].first;
    }
    if (fits) {
      high = at;
    } else {
      low = at + 1;
    }
  }
  return best;
}

void find_branch_points(const Renderer& renderer, std::size_t first, bool can_rewind,
                        PreparedRequest& prepared) {
  const std::size_t opening = renderer.opening();
  const std::size_t end = renderer.messages().size();
  const auto branch_before = [&](std::size_t index) {
    return renderer.branch_point({first, index, {Role::kUser}}, prepared.prompt);
  };
  const bool has_system_part = opening > 0 || renderer.shows_tools() || renderer.shows_format();
  if (has_system_part) prepared.system_tokens = branch_before(opening);
  if (can_rewind || renderer.messages().back().role != Role::kUser) return;
  // The user may change the last question, or may go on after its answer.
  const bool is_only_turn = has_system_part && first + 1 == end;
  prepared.branch_points = {
      is_only_turn ? prepared.system_tokens : branch_before(end - 1),
      renderer.branch_point({first, end, {Role::kAssistant, Role::kUser}}, prepared.prompt)};
}

// A schema that would crowd out the conversation is only enforced. That does not depend on the
// messages, so every turn of a conversation starts alike.
std::string format_to_show(const ResponseFormat& format, const Model& model, std::size_t context) {
  if constexpr (!kHasConstraints) return "";
  std::string description = describe_format(format);
  if (description.empty()) return "";
  const Result<std::vector<Token>> tokens = model.tokenizer().encode(description);
  return tokens.ok() && tokens->size() <= context / 2 ? description : "";
}

// A model that was trained on results may have a reason to repeat a call, such as to poll.
std::vector<Answer::Call> answered_calls(const std::vector<Message>& messages,
                                         const CallSyntax& syntax) {
  std::vector<Answer::Call> calls;
  if (&syntax != &plain_syntax() || messages.back().role != Role::kTool) return calls;
  for (auto each = messages.rbegin(); each != messages.rend() && each->role != Role::kUser;
       ++each) {
    for (const ToolCall& call : each->tool_calls) {
      if (call.name && call.arguments)
        calls.push_back({.name = *call.name, .arguments = dump_json(*call.arguments)});
    }
  }
  return calls;
}

// Also compiles the rules, since the syntax of calls depends on the template.
Status prepare_conversation(const ChatRequest& request, const Model& model,
                            const PrepareOptions& options, PreparedRequest& prepared) {
  if (!model.chat_template()) {
    return fail(ErrorKind::kUnsupported,
                "the model has no chat template; give it a raw prompt, or use an instruct model");
  }
  SEDUM_TRY(check_parts(request.messages, {.images = model.attachment_processor() != nullptr,
                                           .sound = model.takes_sound()}));
  SEDUM_ASSIGN(RequestAttachments attachments, RequestAttachments::open(request.messages, model));
  Renderer renderer(request, model, options, std::move(attachments));
  SEDUM_ASSIGN(const CallSyntax* syntax, renderer.find_syntax());
  AnswerSpec answer = request.answer;
  prepared.follows_result = request.messages.back().role == Role::kTool;
  if (renderer.only_calls_or_declines() && prepared.follows_result && !answer.needs_call) {
    renderer.hide_tools();
    answer.callable.clear();
  }
  SEDUM_ASSIGN(prepared.rules, compile_rules(answer, syntax));
  if (syntax != nullptr) {
    if (!prepared.rules.format) prepared.markup = syntax->stray_markers();
    if (!prepared.rules.tools.empty())
      prepared.answered_calls = answered_calls(request.messages, *syntax);
  }
  renderer.show_format(format_to_show(request.answer.format, model, options.asked_context));

  const auto room_for_prompt = [&](std::size_t context) {
    return context - std::min(request.options.max_tokens, context / 4);
  };
  EncodedPrompt& prompt = prepared.prompt;
  std::size_t first = renderer.opening();
  SEDUM_ASSIGN(prompt, request.may_drop_turns
                           ? render_longest_fit(renderer, options.context,
                                                room_for_prompt(options.context), first)
                           : renderer.render_from(first));
  prepared.dropped_messages = first - renderer.opening();
  // Nor may a schema take the room that the answer needs.
  if (renderer.shows_format() && prompt.length() > room_for_prompt(options.asked_context)) {
    renderer.show_format("");
    SEDUM_ASSIGN(prompt, renderer.render_from(first));
  }
  if (!options.wants_branch_points || prompt.tokens.empty() || prompt.length() > options.context)
    return {};
  find_branch_points(renderer, first, model.spec().can_rewind_within(options.context), prepared);
  if (renderer.only_calls_or_declines() && renderer.shows_tools() &&
      prepared.rules.allows_any_text()) {
    renderer.hide_tools();
    SEDUM_ASSIGN(prepared.prompt_without_tools, renderer.render_from(first));
    prepared.markup.emplace_back(kDeclining);
  }
  return {};
}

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

bool ChatRequest::continues_last_message() const {
  return may_continue && !messages.empty() && messages.back().role == Role::kAssistant &&
         messages.back().tool_calls.empty() && answer.format.kind == ResponseFormat::Kind::kText &&
         !answer.needs_call;
}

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

Result<PreparedRequest> prepare_request(const ChatRequest& request, const Model& model,
                                        const PrivateReplies& earlier, PrepareOptions options) {
  options.asked_context = std::max(options.context, options.asked_context);
  PreparedRequest prepared{.is_chat = !request.messages.empty(),
                           .continues_message = request.continues_last_message(),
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
  const std::size_t copies = prepared.prompt_without_tools ? 2 : 1;
  SEDUM_TRY(prepared.memory.grow_to(
      copies * (prompt.text.size() + kCopiesOfTokens * sizeof(Token) * tokens)));
  return prepared;
}

}  // namespace sedum
