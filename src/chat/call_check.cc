#include "chat/call_check.h"

#include <nlohmann/json.hpp>

namespace sedum {
namespace {

// Stored calibrations depend on these words.
constexpr std::string_view kQuestion = "Is that what I asked for?";

// From the end of an assistant's words to the start of its next reply.
Result<std::vector<Token>> question_tokens(const Model& model) {
  constexpr std::string_view kReply = "Consider it done.";
  const std::vector<Message> messages{
      {.role = Role::kUser, .content = Content::of("Go.")},
      {.role = Role::kAssistant, .content = Content::of(std::string(kReply))},
      {.role = Role::kUser, .content = Content::of(std::string(kQuestion))}};
  Json variables{{"enable_thinking", false}};
  for (const auto& [key, value] : model.settings().template_variables) variables[key] = value;
  SEDUM_ASSIGN(const std::string text,
               model.chat_template()->render_example(
                   {.messages = messages, .variables = &variables}, model.tokenizer()));
  const std::size_t place = text.find(kReply);
  if (place == std::string::npos) return std::vector<Token>();
  return model.tokenizer().encode(text.substr(place + kReply.size()));
}

Result<float> logit_of(std::string_view word, const Model& model, std::span<const float> logits) {
  SEDUM_ASSIGN(const std::vector<Token> tokens, model.tokenizer().encode(word));
  return tokens.empty() || std::cmp_greater_equal(tokens[0], logits.size()) ? 0 : logits[tokens[0]];
}

}  // namespace

Status check_call(Session& session, std::span<const Token> unfed, std::span<float> logits,
                  const std::atomic<bool>* cancelled, Evidence& evidence) {
  const Model& model = session.model();
  SEDUM_ASSIGN(std::vector<Token> tokens, question_tokens(model));
  if (tokens.empty()) return {};
  if (!unfed.empty() && std::ranges::count(model.settings().stop_tokens, unfed.back()) > 0)
    unfed = unfed.first(unfed.size() - 1);
  tokens.insert(tokens.begin(), unfed.begin(), unfed.end());
  const std::size_t length = session.length();
  if (length + tokens.size() > session.context()) return {};

  const std::array layers = probed_layers(model.spec());
  std::vector<float> states(layers.size() * model.spec().hidden_size());
  if (!model.spec().can_rewind_within(session.context()))
    session.keep_snapshot(session.computed(), Session::Keeper::kSession);
  const Status status = session.feed(tokens, logits, cancelled, {layers, states.data()});
  session.truncate(length);
  SEDUM_TRY(status);
  SEDUM_ASSIGN(const float yes, logit_of("Yes", model, logits));
  SEDUM_ASSIGN(const float no, logit_of("No", model, logits));
  normalise_states(states);
  evidence.check = std::move(states);
  evidence.denial = no - yes;
  return {};
}

}  // namespace sedum
