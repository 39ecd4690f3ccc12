#include "server/openai_response.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

namespace sedum::server {
namespace {

Json logprob_json(const TokenLogprob& token) {
  return {{"token", token.token}, {"bytes", token.bytes}, {"logprob", token.logprob}};
}

Json chat_logprobs(const std::vector<Logprobs>& tokens) {
  Json content = Json::array();
  for (const Logprobs& token : tokens) {
    Json likeliest = Json::array();
    for (const TokenLogprob& each : token.top_logprobs) likeliest.push_back(logprob_json(each));
    content.push_back(logprob_json(token));
    content.back()["top_logprobs"] = std::move(likeliest);
  }
  return {{"content", std::move(content)}, {"refusal", nullptr}};
}

// `offset` counts characters, and is moved past the tokens.
Json text_logprobs(const std::vector<Logprobs>& tokens, std::size_t& offset) {
  Json columns;
  for (const char* key : {"tokens", "token_logprobs", "top_logprobs", "text_offset"}) {
    columns[key] = Json::array();
  }
  for (const Logprobs& token : tokens) {
    Json likeliest = Json::object();
    for (const TokenLogprob& each : token.top_logprobs)
      likeliest.emplace(each.token, Json(each.logprob));
    likeliest[token.token] = token.logprob;
    columns["tokens"].push_back(token.token);
    columns["token_logprobs"].push_back(token.logprob);
    columns["top_logprobs"].push_back(std::move(likeliest));
    columns["text_offset"].push_back(offset);
    for (const std::uint8_t byte : token.bytes) offset += (byte & 0xC0) == 0x80 ? 0 : 1;
  }
  return columns;
}

}  // namespace

OpenAiResponse::OpenAiResponse(const OpenAiRequest& request, const OpenModel& model, Send send)
    : request_(request),
      local_model_(model.id),
      model_(model.id),
      stop_tokens_(model.info.stop_tokens),
      send_(std::move(send)) {
  std::random_device random;
  id_ = fmt::format("{}-{:08x}{:08x}{:08x}", is_chat() ? "chatcmpl" : "cmpl", random(), random(),
                    random());
}

Json OpenAiResponse::envelope(Json choices) const {
  const char* kind = !is_chat() ? "text_completion"
                     : send_    ? "chat.completion.chunk"
                                : "chat.completion";
  Json object{{"id", id_},
              {"object", kind},
              {"created", created_},
              {"model", model_},
              {"choices", std::move(choices)}};
  if (request_.streams_usage) object["usage"] = nullptr;
  return object;
}

Json OpenAiResponse::take_logprobs() {
  if (choice_.logprobs.empty()) return nullptr;
  const std::vector<Logprobs> tokens = std::exchange(choice_.logprobs, {});
  return is_chat() ? chat_logprobs(tokens) : text_logprobs(tokens, choice_.text_offset);
}

Json OpenAiResponse::choice_with(Json content, const Json& finish_reason) {
  // Once for each message, since clients add up the values of a stream's deltas.
  if (is_chat() && is_private_ && !std::exchange(is_marked_, true)) content["private"] = true;
  return {{"index", choice_.index},
          {!is_chat() ? "text"
           : send_    ? "delta"
                      : "message",
           std::move(content)},
          {"logprobs", take_logprobs()},
          {"finish_reason", finish_reason}};
}

void OpenAiResponse::send(Json content) {
  if (send_) send_(envelope(Json::array({choice_with(std::move(content), nullptr)})));
}

void OpenAiResponse::send_output(Json content) {
  if (!send_) return;
  Json chunk = envelope(Json::array({choice_with(std::move(content), nullptr)}));
  if (!route_to_send_.is_null()) chunk["route"] = std::exchange(route_to_send_, nullptr);
  send_(chunk);
}

void OpenAiResponse::start_choice(std::size_t index, const Model& model) {
  choice_ = {.index = index};
  has_opened_ = false;
  is_marked_ = false;
  if (!request_.echoes) return;
  const Json& prompt = request_.prompts[index / request_.samples];
  choice_.echo = prompt.is_string() ? prompt.get<std::string>()
                                    : model.detokenize(prompt.get<std::vector<Token>>());
  reserve_for({EventKind::kText, choice_.echo});
}

void OpenAiResponse::set_origin(const ReplyOrigin& origin) {
  const std::string cloud_model = origin.model.value_or("");
  model_ = origin.served_by == ServedBy::kDevice ? local_model_
           : cloud_model.empty()                 ? "cloud"
                                                 : cloud_model;
  is_private_ = origin.is_private;
  route_to_send_ = {{"served_by", origin.served_by.name},
                    {"model", origin.model ? Json(cloud_model) : Json()}};
  if (std::exchange(has_opened_, true)) return;
  if (is_chat()) send({{"role", "assistant"}, {"content", ""}});
  if (request_.echoes) send(choice_.echo);
}

// A whole response is held several times over: in the last event, parsed, and written out. Parsed
// log-probabilities take about seven times their text.
void OpenAiResponse::reserve_for(const Event& event) {
  constexpr std::size_t kStep = 64 << 10;
  if (event.kind == EventKind::kDone) return;
  if (event.kind != EventKind::kLogprobs) {
    needed_bytes_ += 8 * event.data.size();
  } else if (!send_) {
    needed_bytes_ += 24 * event.data.size();
  }
  if (needed_bytes_ <= reserved_bytes_) return;
  memory_.resize(needed_bytes_ + kStep);
  reserved_bytes_ = needed_bytes_ + kStep;
}

void OpenAiResponse::add(const Event& event) {
  reserve_for(event);
  ChatEvent typed = parse_chat_event(event);
  if (const auto* answer = std::get_if<TextDelta>(&typed)) {
    send_output(is_chat() ? Json{{"content", answer->text}} : Json(answer->text));
  } else if (const auto* reasoning = std::get_if<ReasoningDelta>(&typed)) {
    send_output({{"reasoning_content", reasoning->text}});
  } else if (const auto* call = std::get_if<ToolCallDelta>(&typed)) {
    add_call_delta(*call);
  } else if (auto* token = std::get_if<Logprobs>(&typed)) {
    if (!token->id || std::ranges::count(stop_tokens_, *token->id) == 0)
      choice_.logprobs.push_back(std::move(*token));
  } else if (const auto* restart = std::get_if<WithJson<Restart>>(&typed)) {
    choice_ = {.index = choice_.index};
    send({{"restart", restart->json}});
  } else if (const auto* done = std::get_if<Completion>(&typed)) {
    finish_choice(*done);
  }
}

void OpenAiResponse::add_call_delta(const ToolCallDelta& delta) {
  Json call{{"index", delta.index}};
  if (delta.id) {
    call.update({{"id", *delta.id},
                 {"type", "function"},
                 {"function", {{"name", delta.name.value_or("")}}}});
    choice_.arguments.emplace_back();
  }
  call["function"]["arguments"] = delta.arguments;
  if (delta.extra_content) call["extra_content"] = *delta.extra_content;
  choice_.arguments.at(delta.index) += delta.arguments;
  send_output({{"tool_calls", Json::array({std::move(call)})}});
}

// A call that was cut off is not among the library's, so it cannot be run by mistake.
Json OpenAiResponse::message_for(const Completion& done) const {
  Json message{{"role", "assistant"}, {"content", done.text}, {"refusal", nullptr}};
  if (done.reasoning) message["reasoning_content"] = *done.reasoning;
  for (std::size_t index = 0; index < done.tool_calls.size(); ++index) {
    message["tool_calls"].push_back(
        tool_call_json(done.tool_calls[index], choice_.arguments[index]));
  }
  if (!done.tool_calls.empty() && done.text.empty()) message["content"] = nullptr;
  return message;
}

void OpenAiResponse::finish_choice(const Completion& done) {
  completion_tokens_ += done.usage.completion_tokens;
  if (choice_.index % request_.samples == 0) {
    prompt_tokens_ += done.usage.prompt_tokens;
    cached_tokens_ += done.usage.cached_tokens;
  }
  extras_ = {{"timings", done.timings.json},
             {"dropped_messages", done.dropped_messages},
             {"private", is_private_},
             {"route", done.route.json}};

  if (!send_) {
    choices_.push_back(choice_with(is_chat() ? message_for(done) : Json(choice_.echo + done.text),
                                   done.finish_reason.name));
    if (request_.choices > 1) choices_.back()["route"] = done.route.json;
    return;
  }
  Json chunk = envelope(
      Json::array({choice_with(is_chat() ? Json::object() : Json(""), done.finish_reason.name)}));
  chunk.update(extras_);
  send_(chunk);
}

ReservedText OpenAiResponse::finish() {
  Json whole = envelope(std::move(choices_));
  whole["usage"] = {{"prompt_tokens", prompt_tokens_},
                    {"completion_tokens", completion_tokens_},
                    {"total_tokens", prompt_tokens_ + completion_tokens_},
                    {"prompt_tokens_details", {{"cached_tokens", cached_tokens_}}}};
  if (request_.streams_usage) send_(whole);
  if (send_) return {std::move(memory_), {}};
  whole.update(extras_);
  return {std::move(memory_), dump(whole)};
}

}  // namespace sedum::server
