#include "server/openai_response.h"

#include <fmt/format.h>

#include <algorithm>
#include <random>

namespace sedum::server {
namespace {

Json chat_logprobs(Json tokens) {
  for (Json& token : tokens) {
    token.erase("id");
    for (Json& rival : token["top_logprobs"]) rival.erase("id");
  }
  return {{"content", std::move(tokens)}, {"refusal", nullptr}};
}

// `offset` counts characters, and is moved past the tokens.
Json text_logprobs(const Json& tokens, std::size_t& offset) {
  Json columns;
  for (const char* key : {"tokens", "token_logprobs", "top_logprobs", "text_offset"}) {
    columns[key] = Json::array();
  }
  for (const Json& token : tokens) {
    Json rivals = Json::object();
    for (const Json& rival : token["top_logprobs"])
      rivals.emplace(rival["token"].get<std::string>(), Json(rival["logprob"]));
    rivals[token["token"].get<std::string>()] = token["logprob"];
    columns["tokens"].push_back(token["token"]);
    columns["token_logprobs"].push_back(token["logprob"]);
    columns["top_logprobs"].push_back(std::move(rivals));
    columns["text_offset"].push_back(offset);
    for (const int byte : token["bytes"]) offset += (byte & 0xC0) == 0x80 ? 0 : 1;
  }
  return columns;
}

}  // namespace

OpenAiResponse::OpenAiResponse(const OpenAiRequest& request, const OpenModel& model, Send send)
    : request_(request), model_(model), send_(std::move(send)) {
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
              {"model", model_.id},
              {"choices", std::move(choices)}};
  if (request_.streams_usage) object["usage"] = nullptr;
  return object;
}

Json OpenAiResponse::take_logprobs() {
  if (choice_.logprobs.empty()) return nullptr;
  Json tokens = std::exchange(choice_.logprobs, Json::array());
  return is_chat() ? chat_logprobs(std::move(tokens)) : text_logprobs(tokens, choice_.text_offset);
}

Json OpenAiResponse::choice_with(Json content, const Json& finish_reason) {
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

void OpenAiResponse::start_choice(std::size_t index) {
  choice_ = {.index = index};
  if (is_chat()) send({{"role", "assistant"}, {"content", ""}});
  if (!request_.echoes) return;
  const Json& prompt = request_.prompts[index / request_.samples];
  choice_.echo = prompt.is_string() ? prompt.get<std::string>()
                                    : model_.model.detokenize(prompt.get<std::vector<Token>>());
  send(choice_.echo);
}

void OpenAiResponse::add(const Event& event) {
  if (event.kind == EventKind::kText) {
    send(is_chat() ? Json{{"content", event.data}} : Json(event.data));
  } else if (event.kind == EventKind::kReasoning) {
    send({{"reasoning_content", event.data}});
  } else if (event.kind == EventKind::kToolCall) {
    add_call_piece(Json::parse(event.data));
  } else if (event.kind == EventKind::kLogprobs) {
    Json token = Json::parse(event.data);
    const Json& stops = model_.description["stop_tokens"];
    if (std::count(stops.begin(), stops.end(), token["id"]) == 0) {
      choice_.logprobs.push_back(std::move(token));
    }
  } else if (event.kind == EventKind::kRestart) {
    choice_ = {.index = choice_.index};
    send({{"restart", Json::parse(event.data)}});
  } else if (event.kind == EventKind::kDone) {
    finish_choice(Json::parse(event.data));
  }
}

void OpenAiResponse::add_call_piece(const Json& piece) {
  Json call{{"index", piece["index"]}};
  if (piece.contains("id")) {
    call.update(
        {{"id", piece["id"]}, {"type", "function"}, {"function", {{"name", piece["name"]}}}});
    choice_.arguments.emplace_back();
  }
  call["function"]["arguments"] = piece["arguments"];
  if (piece.contains("extra_content")) call["extra_content"] = piece["extra_content"];
  choice_.arguments.at(piece["index"]) += piece["arguments"].get_ref<const std::string&>();
  send({{"tool_calls", Json::array({std::move(call)})}});
}

// A call that was cut off is not among the library's, so it cannot be run by mistake.
Json OpenAiResponse::message_for(const Json& done) const {
  Json message{{"role", "assistant"}, {"content", done["text"]}, {"refusal", nullptr}};
  if (!done["reasoning"].is_null()) message["reasoning_content"] = done["reasoning"];
  std::size_t index = 0;
  for (const Json& call : done["tool_calls"]) {
    message["tool_calls"].push_back(
        {{"id", call["id"]},
         {"type", "function"},
         {"function", {{"name", call["name"]}, {"arguments", choice_.arguments[index++]}}}});
    if (call.contains("extra_content"))
      message["tool_calls"].back()["extra_content"] = call["extra_content"];
  }
  if (index > 0 && done["text"].get_ref<const std::string&>().empty()) message["content"] = nullptr;
  return message;
}

void OpenAiResponse::finish_choice(const Json& done) {
  const Json& usage = done["usage"];
  completion_tokens_ += usage["completion_tokens"].get<std::size_t>();
  if (choice_.index % request_.samples == 0) {
    prompt_tokens_ += usage["prompt_tokens"].get<std::size_t>();
    cached_tokens_ += usage["cached_tokens"].get<std::size_t>();
  }
  extras_ = {{"timings", done["timings"]},
             {"dropped_messages", done["dropped_messages"]},
             {"route", done["route"]}};

  if (!send_) {
    choices_.push_back(choice_with(
        is_chat() ? message_for(done) : Json(choice_.echo + done["text"].get<std::string>()),
        done["finish_reason"]));
    if (request_.choices() > 1) choices_.back()["route"] = done["route"];
    return;
  }
  Json chunk = envelope(
      Json::array({choice_with(is_chat() ? Json::object() : Json(""), done["finish_reason"])}));
  chunk.update(extras_);
  send_(chunk);
}

Json OpenAiResponse::finish() {
  Json whole = envelope(std::move(choices_));
  whole["usage"] = {{"prompt_tokens", prompt_tokens_},
                    {"completion_tokens", completion_tokens_},
                    {"total_tokens", prompt_tokens_ + completion_tokens_},
                    {"prompt_tokens_details", {{"cached_tokens", cached_tokens_}}}};
  if (request_.streams_usage) send_(whole);
  whole.update(extras_);
  return whole;
}

}  // namespace sedum::server
