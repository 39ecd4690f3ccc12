// OpenAI's chat completions and text completions.
#include <fmt/format.h>

#include "server/dialects/dialect.h"
#include "server/dialects/message_list.h"
#include "server/request_body.h"
#include "server/request_keys.h"

namespace sedum::server {
namespace {

std::string data_event(const std::string& data) { return "data: " + data + "\n\n"; }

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

class ChatWriter : public ResponseWriter {
 public:
  ChatWriter(const Setting& setting, bool has_functions)
      : ResponseWriter(setting), has_functions_(has_functions) {}

  std::string failure(const ApiError& error) override { return data_event(dump(error.body())); }

 private:
  bool is_chat() const { return request_.endpoint == Endpoint::kChat; }

  Json envelope(Json choices) const {
    const char* kind = !is_chat()  ? "text_completion"
                       : streams() ? "chat.completion.chunk"
                                   : "chat.completion";
    Json object{{"id", (is_chat() ? "chatcmpl-" : "cmpl-") + id_},
                {"object", kind},
                {"created", created_},
                {"model", model_},
                {"choices", std::move(choices)}};
    if (request_.streams_usage) object["usage"] = nullptr;
    return object;
  }

  Json logprobs_json() {
    if (logprobs_.empty()) return nullptr;
    if (!is_chat()) return text_logprobs(std::exchange(logprobs_, {}), text_offset_);
    return {{"content", take_logprobs()}, {"refusal", nullptr}};
  }

  Json choice_with(Json content, const Json& finish_reason) {
    // Once for each message, since clients add up the values of a stream's deltas.
    if (is_chat() && is_private_ && !std::exchange(is_marked_, true)) content["private"] = true;
    const char* key = !is_chat() ? "text" : streams() ? "delta" : "message";
    return {{"index", choice_},
            {key, std::move(content)},
            {"logprobs", logprobs_json()},
            {"finish_reason", finish_reason}};
  }

  Json chunk_with(Json content, const Json& finish_reason = nullptr) {
    return envelope(Json::array({choice_with(std::move(content), finish_reason)}));
  }

  void send(Json content) {
    if (streams()) write_(data_event(dump(chunk_with(std::move(content)))));
  }

  void send_output(Json content) {
    if (!streams()) return;
    Json chunk = chunk_with(std::move(content));
    if (!origin_.is_null()) chunk["route"] = std::exchange(origin_, nullptr);
    write_(data_event(dump(chunk)));
  }

  void open_choice() override {
    is_marked_ = false;
    text_offset_ = 0;
    if (is_chat()) send({{"role", "assistant"}, {"content", ""}});
    if (request_.echoes) send(echo_);
  }

  void add_text(std::string_view text) override {
    send_output(is_chat() ? Json{{"content", text}} : Json(text));
  }

  void add_reasoning(std::string_view text) override { send_output({{"reasoning_content", text}}); }

  void add_call(const ToolCallDelta& delta) override {
    Json call{{"index", delta.index}};
    if (delta.id) {
      call.update({{"id", *delta.id},
                   {"type", "function"},
                   {"function", {{"name", delta.name.value_or("")}}}});
    }
    call["function"]["arguments"] = delta.arguments;
    if (has_functions_) return send_output({{"function_call", call["function"]}});
    if (delta.extra_content) call["extra_content"] = *delta.extra_content;
    send_output({{"tool_calls", Json::array({std::move(call)})}});
  }

  bool can_mix_calls() const override { return true; }

  void restart(const Json& why) override {
    text_offset_ = 0;
    send({{"restart", why}});
  }

  // A call that was cut off is not among the library's, so it cannot be run by mistake.
  Json message_for(const Completion& done) const {
    Json message{{"role", "assistant"}, {"content", done.text}, {"refusal", nullptr}};
    if (done.reasoning) message["reasoning_content"] = *done.reasoning;
    for (std::size_t index = 0; index < done.tool_calls.size(); ++index) {
      Json call = tool_call_json(done.tool_calls[index], arguments_[index]);
      if (has_functions_) {
        message["function_call"] = std::move(call["function"]);
      } else {
        message["tool_calls"].push_back(std::move(call));
      }
    }
    if (!done.tool_calls.empty() && done.text.empty()) message["content"] = nullptr;
    return message;
  }

  void close_choice(const Completion& done) override {
    const bool calls_function = has_functions_ && done.finish_reason == FinishReason::kToolCalls;
    const std::string reason = calls_function ? "function_call" : done.finish_reason.name;
    if (streams()) {
      Json chunk = chunk_with(is_chat() ? Json::object() : Json(""), reason);
      chunk.update(extras_);
      return write_(data_event(dump(chunk)));
    }
    choices_.push_back(
        choice_with(is_chat() ? message_for(done) : Json(echo_ + done.text), reason));
    if (request_.choices > 1) choices_.back()["route"] = done.route.json;
  }

  std::string last_text() override {
    Json whole = envelope(std::move(choices_));
    whole["usage"] = {{"prompt_tokens", usage_.prompt_tokens},
                      {"completion_tokens", usage_.completion_tokens},
                      {"total_tokens", usage_.prompt_tokens + usage_.completion_tokens},
                      {"prompt_tokens_details", {{"cached_tokens", usage_.cached_tokens}}}};
    if (streams())
      return (request_.streams_usage ? data_event(dump(whole)) : "") + data_event("[DONE]");
    whole.update(extras_);
    return dump(whole);
  }

  bool has_functions_;
  bool is_marked_ = false;  // The choice's message has its private mark.
  std::size_t text_offset_ = 0;
  Json choices_ = Json::array();
};

// `functions` are what OpenAI had before tools. A message has one call, and that has no id.
void functions_to_tools(Json& body, Json functions) {
  body["tools"] = Json::array();
  for (Json& function : functions)
    body["tools"].push_back({{"type", "function"}, {"function", std::move(function)}});
  body["parallel_tool_calls"] = false;
  const Json choice = take(body, "function_call");
  body["tool_choice"] =
      choice.is_object() ? Json{{"type", "function"}, {"function", choice}} : choice;
}

void function_messages_to_tools(Json& messages) {
  std::size_t calls = 0;
  for (Json& message : messages) {
    if (field(message, "role") == "function")
      message.update({{"role", "tool"}, {"tool_call_id", made_up_call_id(calls)}});
    Json call = take(message, "function_call");
    if (!call.is_object()) continue;
    ++calls;
    message["tool_calls"] = Json::array(
        {{{"id", made_up_call_id(calls)}, {"type", "function"}, {"function", std::move(call)}}});
  }
}

class OpenAiDialect : public Dialect {
 public:
  explicit OpenAiDialect(Endpoint endpoint) : endpoint_(endpoint) {}

  CompletionRequest read(Json body, const Sender& sender) override {
    Json functions = take_objects(body, "functions", "functions");
    has_functions_ = !functions.empty();
    if (has_functions_ && !field(body, "tools").empty())
      throw ApiError::must_be("functions", "left out with `tools`");
    if (has_functions_) functions_to_tools(body, std::move(functions));
    if (field(body, "messages").is_array()) function_messages_to_tools(body["messages"]);
    constexpr unsigned kDefaultTextTokens = 16;
    rename_keys(body);
    if (endpoint_ == Endpoint::kText && field(body, "max_tokens").is_null())
      body["max_tokens"] = kDefaultTextTokens;
    return read_request(endpoint_, std::move(body), sender);
  }

  std::unique_ptr<ResponseWriter> respond(const ResponseWriter::Setting& setting) override {
    return std::make_unique<ChatWriter>(setting, has_functions_);
  }

 private:
  Endpoint endpoint_;
  bool has_functions_ = false;
};

}  // namespace

std::unique_ptr<Dialect> openai_dialect(Endpoint endpoint) {
  return std::make_unique<OpenAiDialect>(endpoint);
}

}  // namespace sedum::server
