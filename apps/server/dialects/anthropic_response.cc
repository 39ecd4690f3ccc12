#include "server/dialects/anthropic.h"
#include "server/dialects/dialect.h"

namespace sedum::server {
namespace {

const char* stop_reason(const Completion& done) {
  if (done.finish_reason == FinishReason::kToolCalls) return "tool_use";
  if (done.finish_reason == FinishReason::kStop)
    return done.stop_string ? "stop_sequence" : "end_turn";
  if (done.finish_reason != FinishReason::kLength) return "refusal";
  return done.context_full ? "model_context_window_exceeded" : "max_tokens";
}

class MessageWriter : public ResponseWriter {
 public:
  using ResponseWriter::ResponseWriter;

  std::string failure(const ApiError& error) override {
    return named_event(anthropic_error(error));
  }

 private:
  // Clients send blocks back, and not the message that held them.
  Json marked(Json block) const {
    if (is_private_) block["private"] = true;
    return block;
  }

  Json text_block(std::string_view text) const {
    return marked({{"type", "text"}, {"text", text}});
  }

  Json thinking_block(std::string_view text) const {
    return marked({{"type", "thinking"}, {"thinking", text}, {"signature", ""}});
  }

  Json call_block(const std::string& id, const std::string& name, const Json& input) const {
    return marked({{"type", "tool_use"}, {"id", id}, {"name", name}, {"input", input}});
  }

  Json usage() const {
    return {{"input_tokens", usage_.prompt_tokens - usage_.cached_tokens},
            {"cache_creation_input_tokens", 0},
            {"cache_read_input_tokens", usage_.cached_tokens},
            {"output_tokens", usage_.completion_tokens}};
  }

  Json message() {
    Json whole{{"id", "msg_" + id_},
               {"type", "message"},
               {"role", "assistant"},
               {"model", model_},
               {"content", std::exchange(content_, Json::array())},
               {"usage", usage()}};
    whole.update(ending_);
    return whole;
  }

  void close_block() {
    if (std::exchange(block_type_, {}).empty()) return;
    write_(named_event({{"type", "content_block_stop"}, {"index", block_index_++}}));
  }

  void open_block(const Json& block) {
    close_block();
    block_type_ = block["type"];
    write_(named_event(
        {{"type", "content_block_start"}, {"index", block_index_}, {"content_block", block}}));
  }

  void send_delta(const char* type, const char* key, std::string_view text) {
    write_(named_event({{"type", "content_block_delta"},
                        {"index", block_index_},
                        {"delta", {{"type", type}, {key, text}}}}));
  }

  void open_choice() override {
    if (streams()) write_(named_event({{"type", "message_start"}, {"message", message()}}));
  }

  void add_text(std::string_view text) override {
    if (!streams()) return;
    if (block_type_ != "text") open_block(text_block(""));
    send_delta("text_delta", "text", text);
  }

  void add_reasoning(std::string_view text) override {
    if (!streams()) return;
    if (block_type_ != "thinking") open_block(thinking_block(""));
    send_delta("thinking_delta", "thinking", text);
  }

  void add_call(const ToolCallDelta& delta) override {
    if (!streams()) return;
    if (delta.id) open_block(call_block(*delta.id, delta.name.value_or(""), Json::object()));
    send_delta("input_json_delta", "partial_json", delta.arguments);
  }

  void close_choice(const Completion& done) override {
    ending_ = {{"stop_reason", stop_reason(done)},
               {"stop_sequence", done.stop_string ? Json(*done.stop_string) : Json()}};
    // Something must carry a private mark back.
    const bool needs_block = is_private_ && done.text.empty() && done.tool_calls.empty();
    if (streams() && needs_block) open_block(text_block(""));
    if (streams()) return close_block();
    if (done.reasoning) content_.push_back(thinking_block(*done.reasoning));
    if (!done.text.empty() || needs_block) content_.push_back(text_block(done.text));
    for (const ToolCall& call : done.tool_calls)
      content_.push_back(call_block(call.id, call.name, call.arguments));
  }

  std::string last_text() override {
    Json last = streams() ? Json{{"type", "message_delta"}, {"delta", ending_}, {"usage", usage()}}
                          : message();
    last.update(extras_);
    return streams() ? named_event(last) + named_event({{"type", "message_stop"}}) : dump(last);
  }

  Json content_ = Json::array();
  Json ending_{{"stop_reason", nullptr}, {"stop_sequence", nullptr}};
  std::string block_type_;  // Of the block that a stream has open.
  std::size_t block_index_ = 0;
};

class AnthropicDialect : public Dialect {
 public:
  CompletionRequest read(Json body, const Sender& sender) override {
    anthropic_to_chat(body);
    return read_request(Endpoint::kChat, std::move(body), sender);
  }

  std::unique_ptr<ResponseWriter> respond(const ResponseWriter::Setting& setting) override {
    return std::make_unique<MessageWriter>(setting);
  }
};

}  // namespace

Json anthropic_error(const ApiError& error) {
  const int status = error.status();
  const char* type = status == 401   ? "authentication_error"
                     : status == 403 ? "permission_error"
                     : status == 404 ? "not_found_error"
                     : status == 413 ? "request_too_large"
                     : status == 429 ? "rate_limit_error"
                     : status >= 500 ? "api_error"
                                     : "invalid_request_error";
  // Anthropic's clients know by these words that they should shorten the conversation.
  const std::string start = error.code() == "context_length_exceeded" ? "prompt is too long: " : "";
  return {{"type", "error"}, {"error", {{"type", type}, {"message", start + error.what()}}}};
}

std::unique_ptr<Dialect> anthropic_dialect() { return std::make_unique<AnthropicDialect>(); }

}  // namespace sedum::server
