#include "chat/conversation.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/json_size.h"
#include "chat/request_images.h"
#include "constraints/instructions.h"
#include "constraints/tool_prompt.h"
#include "runtime/prefix_cache.h"
#include "text/long_text.h"

namespace sedum {
namespace {

// A role, a text and the markup around them.
constexpr std::size_t kLeastTokensPerMessage = 3;

bool has_role(const Json& message, std::string_view role) {
  return message.is_object() && message.value("role", Json()) == role;
}

// How many messages at the start are instructions.
std::size_t opening_of(const Json& messages) {
  const auto instructs = [](const Json& message) {
    return has_role(message, "system") || has_role(message, "developer");
  };
  return std::find_if_not(messages.begin(), messages.end(), instructs) - messages.begin();
}

Json part_of(const Json& messages, std::size_t first, std::size_t end) {
  return Json::array_t(messages.begin() + static_cast<std::ptrdiff_t>(first),
                       messages.begin() + static_cast<std::ptrdiff_t>(end));
}

// The texts that every template shows. Many leave out the reasoning of earlier replies.
std::vector<std::string_view> shown_texts(const Json& messages, std::string_view reasoning_close) {
  std::vector<std::string_view> texts;
  for (const Json& message : messages) {
    if (!message.contains("content")) continue;
    // Iterating over a lone string visits that string.
    for (const Json& part : message["content"]) {
      const Json& text = part.contains("text") ? part["text"] : part;
      if (!text.is_string()) continue;
      std::string_view shown = text.get<std::string_view>();
      if (!reasoning_close.empty() && has_role(message, "assistant")) {
        if (const std::size_t end = shown.rfind(reasoning_close); end != shown.npos)
          shown.remove_prefix(end);
      }
      texts.push_back(shown);
    }
  }
  return texts;
}

class Renderer {
 public:
  Renderer(const Model& model, const Conversation& conversation, std::size_t context,
           RequestImages images)
      : model_(model),
        context_(context),
        images_(std::move(images)),
        variables_(Json::object()),
        tools_(conversation.tool_choice == "none" ? Json::array() : conversation.tools) {
    for (const auto& [key, value] : model.settings().template_variables) variables_[key] = value;
    if (conversation.variables.is_object()) variables_.update(conversation.variables);
    if (shows_tools() || speaks_of_tools(conversation.messages)) {
      convention_ = find_convention(*model.chat_template(), variables_, model.tokenizer());
    }
  }

  bool shows_tools() const { return !tools_.empty(); }
  bool shows_format() const { return !format_.empty(); }
  void show_format(std::string description) { format_ = std::move(description); }
  const CallSyntax* syntax() const { return convention_ ? convention_->syntax : nullptr; }

  // A conversation that is far too long only gets its estimated_tokens.
  Status render(const Json& messages, Request& request) const {
    SEDUM_ASSIGN(bool is_too_long,
                 is_far_too_long(shown_texts(messages, model_.settings().reasoning_close), model_,
                                 context_, request));
    if (is_too_long) return {};
    if (messages.size() > context_ && !request.may_pass_context) {
      request.estimated_tokens = messages.size() * kLeastTokensPerMessage;
      return {};
    }
    // For the caller's copy of the messages, and the one with marks for images.
    SEDUM_ASSIGN(const Reservation room, Reservation::of(2 * held_bytes(messages)));
    if (!kChatOnly && !images_.empty()) {
      RequestImages::Images shown;
      SEDUM_ASSIGN(const Json marked, images_.marked(messages, shown));
      SEDUM_ASSIGN(const Prompt prompt, prompt_for(marked));
      return images_.place(prompt, shown, request);
    }
    SEDUM_ASSIGN(const Prompt prompt, prompt_for(messages));
    SEDUM_ASSIGN(is_too_long, is_far_too_long({prompt.text()}, model_, context_, request));
    if (is_too_long) return {};
    SEDUM_ASSIGN(request.tokens, model_.tokenizer().encode(prompt));
    request.text = prompt.text();
    return {};
  }

  // Templates differ in where they put things, so this asks the template: how many of the prompt's
  // tokens would stay if the messages from `kept` on were others, with these roles?
  std::size_t branch_point(const Json& messages, std::size_t kept,
                           std::initializer_list<const char*> roles, const Request& request) const {
    Json other = part_of(messages, 0, kept);
    for (const char* role : roles) other.push_back({{"role", role}, {"content", "~"}});
    Request branch;
    if (!render(other, branch).ok()) return 0;
    return std::min(common_length(request.tokens, branch.tokens), request.tokens.size() - 1);
  }

 private:
  Result<Prompt> prompt_for(const Json& messages) const {
    if (kChatOnly || !shows_format()) return apply_template(messages);
    SEDUM_ASSIGN(Json told, with_instructions(messages, format_, InstructionPlace::kSystemMessage));
    // Some templates refuse a system message, and some drop it without a word.
    const std::string_view first_line = std::string_view(format_).substr(0, format_.find('\n'));
    if (Result<Prompt> prompt = apply_template(told);
        prompt.ok() && prompt->text().find(first_line) != std::string::npos) {
      return prompt;
    }
    SEDUM_ASSIGN(told, with_instructions(messages, format_, InstructionPlace::kFirstMessage));
    return apply_template(told);
  }

  Result<Prompt> apply_template(const Json& messages) const {
    const ChatTemplate& chat_template = *model_.chat_template();
    const ChatInput input{.messages = messages,
                          .tools = &tools_,
                          .variables = &variables_,
                          .image_mark = images_.mark()};
    return convention_ ? render_with_tools(chat_template, input, *convention_, model_.tokenizer())
                       : chat_template.render(input, model_.tokenizer());
  }

  const Model& model_;
  std::size_t context_;
  RequestImages images_;
  Json variables_;
  Json tools_;
  std::string format_;
  std::optional<ToolConvention> convention_;
};

// Where the kept part of a conversation may start: at user messages about a quarter of the context
// apart, and at the last. They depend only on what is before them, so that one cut serves for
// several turns, and so does what has been computed after it.
std::vector<std::size_t> cuts_in(const Json& messages, std::size_t context) {
  std::vector<std::size_t> cuts;
  std::size_t last_turn = 0;
  std::size_t bytes = 0;  // About four make a token.
  for (std::size_t index = opening_of(messages); index < messages.size(); ++index) {
    if (has_role(messages[index], "user") && bytes > 0) {
      last_turn = index;
      if (bytes >= context) {
        cuts.push_back(index);
        bytes = 0;
      }
    }
    const Json& message = messages[index];
    // Writing out a message that is plainly a cut's worth by itself would only take memory.
    const bool is_large = has_image(message) || held_bytes(message) > kMaxBytesPerToken * context;
    bytes += is_large ? context : dump_json(message).size();
  }
  if (last_turn > 0 && (cuts.empty() || cuts.back() != last_turn)) cuts.push_back(last_turn);
  return cuts;
}

// Leaves the request with the longest end of the conversation that fits, or else the shortest.
// It gives those messages, or null if there is only one turn.
Result<Json> drop_oldest_turns(const Json& messages, const Renderer& renderer, std::size_t context,
                               std::size_t most_tokens, Request& request) {
  const std::vector<std::size_t> cuts = cuts_in(messages, context);
  if (cuts.empty()) return Json();
  SEDUM_ASSIGN(const Reservation room, Reservation::of(held_bytes(messages)));
  const std::size_t opening = opening_of(messages);
  const auto cut_at = [&](std::size_t cut) {
    Json kept = part_of(messages, 0, opening);
    for (Json& message : part_of(messages, cut, messages.size()))
      kept.push_back(std::move(message));
    return kept;
  };
  Status room_to_render;
  const std::size_t cut =
      *std::partition_point(cuts.begin(), cuts.end() - 1, [&](std::size_t candidate) {
        const Status status = renderer.render(cut_at(candidate), request);
        if (!status.ok() && status.error().kind == ErrorKind::kOutOfMemory) room_to_render = status;
        return !status.ok() || request.length() > most_tokens;
      });
  // A passing shortage of memory must not decide how much of a conversation the model sees.
  SEDUM_TRY(room_to_render);
  Json kept = cut_at(cut);
  SEDUM_TRY(renderer.render(kept, request));
  request.dropped_messages = cut - opening;
  return kept;
}

void find_landmarks(const Json& messages, const Renderer& renderer, const Model& model,
                    std::size_t context, Request& request) {
  if (const std::size_t opening = opening_of(messages);
      opening > 0 || renderer.shows_tools() || renderer.shows_format()) {
    request.system_tokens = renderer.branch_point(messages, opening, {"user"}, request);
  }
  if (model.spec().can_rewind_within(context) || !has_role(messages.back(), "user")) return;
  request.landmarks = {
      renderer.branch_point(messages, messages.size() - 1, {"user"}, request),
      renderer.branch_point(messages, messages.size(), {"assistant", "user"}, request)};
}

// A schema that would crowd out the conversation is only enforced. That does not depend on the
// messages, so every turn of a conversation starts alike.
std::string format_to_show(const Json& format, const Model& model, std::size_t context) {
  if constexpr (kChatOnly) return "";
  std::string description = describe_format(format);
  if (description.empty()) return "";
  const Result<std::vector<Token>> tokens = model.tokenizer().encode(description);
  return tokens.ok() && tokens->size() <= context / 2 ? description : "";
}

}  // namespace

Status render_conversation(const Conversation& conversation, const Model& model,
                           std::size_t context, Request& request) {
  if (!model.chat_template()) {
    return fail(ErrorKind::kUnsupported,
                "the model has no chat template; give it a raw prompt, or use an instruct model");
  }
  const Json& messages = conversation.messages;
  if (model.image_processor() == nullptr && messages.is_array()) {
    // Before the images are copied for the template, which would refuse them too.
    if (const auto found = std::find_if(messages.begin(), messages.end(), has_image);
        found != messages.end()) {
      return fail(ErrorKind::kUnsupported,
                  R"(messages[{}]: content of the type "image_url" is not supported by this model)",
                  std::distance(messages.begin(), found));
    }
  }
  SEDUM_ASSIGN(RequestImages images, RequestImages::open(conversation.messages, model));
  Renderer renderer(model, conversation, context, std::move(images));
  renderer.show_format(format_to_show(conversation.response_format, model, request.asked_context));
  request.rules.syntax = renderer.syntax();
  SEDUM_TRY(read_tool_choice(conversation.tools, conversation.tool_choice, request.rules));
  const Status whole = renderer.render(messages, request);
  request.is_chat = true;

  const auto room_for_prompt = [&](std::size_t size) {
    return size - std::min(request.max_tokens, size / 4);
  };
  const std::size_t most_tokens = room_for_prompt(context);
  // A long conversation may also pass the template's own limits.
  const bool is_too_long =
      whole.ok() ? request.length() > most_tokens : whole.error().kind == ErrorKind::kContextFull;
  Json kept;
  if (request.may_drop_turns && is_too_long) {
    SEDUM_ASSIGN(kept, drop_oldest_turns(messages, renderer, context, most_tokens, request));
  }
  if (kept.is_null()) SEDUM_TRY(whole);
  // Nor may a schema take the room that the answer needs.
  if (renderer.shows_format() && request.length() > room_for_prompt(request.asked_context)) {
    renderer.show_format("");
    SEDUM_TRY(renderer.render(kept.is_null() ? messages : kept, request));
  }
  if (!request.tokens.empty() && request.tokens.size() <= context && !messages.empty()) {
    find_landmarks(kept.is_null() ? messages : kept, renderer, model, context, request);
  }
  return {};
}

}  // namespace sedum
