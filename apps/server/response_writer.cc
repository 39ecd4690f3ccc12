#include "server/response_writer.h"

#include <fmt/format.h>

#include <algorithm>

namespace sedum::server {
namespace {

Json logprob_json(const TokenLogprob& token) {
  return {{"token", token.token}, {"bytes", token.bytes}, {"logprob", token.logprob}};
}

}  // namespace

std::string named_event(const Json& event) {
  return fmt::format("event: {}\ndata: {}\n\n", event["type"].get<std::string>(), dump(event));
}

ResponseWriter::ResponseWriter(const Setting& setting)
    : request_(setting.request),
      write_(setting.write),
      model_(setting.request.adapter.empty() ? setting.model.id : setting.request.adapter),
      local_model_(model_),
      stop_tokens_(setting.model.info.stop_tokens) {}

void ResponseWriter::start_choice(std::size_t index, const Model& model) {
  choice_ = index;
  arguments_.clear();
  has_opened_ = false;
  if (!request_.echoes) return;
  const Json& prompt = request_.prompts[index / request_.samples];
  echo_ = prompt.is_string() ? prompt.get<std::string>()
                             : model.detokenize(prompt.get<std::vector<Token>>());
  reserve_for({EventKind::kText, echo_});
}

void ResponseWriter::set_origin(const ReplyOrigin& origin) {
  const std::string cloud_model = origin.model.value_or("");
  model_ = origin.served_by == ServedBy::kDevice ? local_model_
           : cloud_model.empty()                 ? "cloud"
                                                 : cloud_model;
  is_private_ = origin.is_private;
  holds_calls_ = origin.served_by != ServedBy::kDevice && !can_mix_calls();
  origin_ = {{"served_by", origin.served_by.name},
             {"model", origin.model ? Json(cloud_model) : Json()}};
  if (origin.sent) origin_.update({{"sent", *origin.sent}, {"reason", origin.reason.value_or("")}});
  if (!std::exchange(has_opened_, true)) open_choice();
}

// A whole response is held several times over: in the last event, parsed, and written out. Parsed
// log-probabilities take about seven times their text.
void ResponseWriter::reserve_for(const Event& event) {
  constexpr std::size_t kStep = 64 << 10;
  if (event.kind == EventKind::kDone) return;
  if (event.kind != EventKind::kLogprobs) {
    needed_bytes_ += 8 * event.data.size();
  } else if (!streams()) {
    needed_bytes_ += 24 * event.data.size();
  }
  if (needed_bytes_ <= reserved_bytes_) return;
  memory_.resize(needed_bytes_ + kStep);
  reserved_bytes_ = needed_bytes_ + kStep;
}

void ResponseWriter::add(const Event& event) {
  reserve_for(event);
  ChatEvent typed = parse_chat_event(event);
  if (const auto* answer = std::get_if<TextDelta>(&typed)) {
    add_text(answer->text);
  } else if (const auto* reasoning = std::get_if<ReasoningDelta>(&typed)) {
    add_reasoning(reasoning->text);
  } else if (const auto* call = std::get_if<ToolCallDelta>(&typed)) {
    if (call->id) arguments_.emplace_back();
    arguments_.at(call->index) += call->arguments;
    if (!holds_calls_) add_call(*call);
  } else if (auto* token = std::get_if<Logprobs>(&typed)) {
    if (!token->id || std::ranges::count(stop_tokens_, *token->id) == 0)
      logprobs_.push_back(std::move(*token));
  } else if (const auto* again = std::get_if<WithJson<Restart>>(&typed)) {
    echo_.clear();
    arguments_.clear();
    logprobs_.clear();
    restart(again->json);
  } else if (const auto* done = std::get_if<Completion>(&typed)) {
    if (holds_calls_) add_held_calls(*done);
    count(*done);
    close_choice(*done);
  }
}

void ResponseWriter::add_held_calls(const Completion& done) {
  arguments_.resize(done.tool_calls.size());
  for (std::size_t index = 0; index < arguments_.size(); ++index) {
    const ToolCall& call = done.tool_calls[index];
    add_call({.index = index, .id = call.id, .name = call.name, .arguments = arguments_[index]});
  }
}

void ResponseWriter::count(const Completion& done) {
  usage_.completion_tokens += done.usage.completion_tokens;
  if (choice_ % request_.samples == 0) {
    usage_.prompt_tokens += done.usage.prompt_tokens;
    usage_.cached_tokens += done.usage.cached_tokens;
  }
  extras_ = {{"timings", done.timings.json},
             {"dropped_messages", done.dropped_messages},
             {"private", is_private_},
             {"route", done.route.json}};
  if (!request_.ignored_keys.empty()) extras_["ignored_keys"] = request_.ignored_keys;
}

Json ResponseWriter::take_logprobs() {
  Json list = Json::array();
  for (const Logprobs& token : std::exchange(logprobs_, {})) {
    Json likeliest = Json::array();
    for (const TokenLogprob& each : token.top_logprobs) likeliest.push_back(logprob_json(each));
    list.push_back(logprob_json(token));
    list.back()["top_logprobs"] = std::move(likeliest);
  }
  return list;
}

ReservedText ResponseWriter::finish() {
  std::string text = last_text();
  return {std::move(memory_), std::move(text)};
}

}  // namespace sedum::server
