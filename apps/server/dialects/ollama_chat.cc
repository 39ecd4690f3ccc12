// Ollama's /api/chat and /api/generate.
#include <fmt/chrono.h>
#include <fmt/format.h>

#include "server/dialects/dialect.h"
#include "server/dialects/message_list.h"
#include "server/dialects/ollama.h"
#include "server/request_body.h"
#include "server/request_keys.h"

namespace sedum::server {
namespace {

// The images come first, as Ollama shows them.
Json take_parts(Json& object, const char* text_key) {
  Json parts = Json::array();
  for (Json& image : take(object, "images")) {
    if (!image.is_string()) throw ApiError::must_be("images", "a list of files in base64");
    parts.push_back(image_part_of_base64(std::exchange(image.get_ref<std::string&>(), {})));
  }
  if (std::string text = take_text(object, text_key); !text.empty())
    parts.push_back(text_part(std::move(text)));
  return parts;
}

void read_ollama_message(Json& message, MessageList& messages) {
  messages.note(message);
  const std::string role = take_text(message, "role");
  if (role == "tool") {
    return messages.add_result(take_text(message, "tool_call_id"), take_parts(message, "content"),
                               take_text(message, "tool_name"));
  }
  messages.add(role, take_parts(message, "content"));
  if (role != "assistant") return;
  messages.add_reasoning(take_text(message, "thinking"));
  for (Json& call : take_objects(message, "tool_calls", "tool_calls")) {
    Json function = take(call, "function");
    messages.add_call(take_text(call, "id"), take_text(function, "name"),
                      take(function, "arguments"));
  }
}

// Those that are about loading a model mean nothing here.
void read_ollama_options(Json& body) {
  Json options = take(body, "options");
  if (!options.is_null() && !options.is_object()) throw ApiError::must_be("options", "an object");
  for (const char* key :
       {"num_ctx", "num_batch", "num_gpu", "num_keep", "num_thread", "main_gpu", "use_mmap"}) {
    take(options, key);
  }
  if (field(options, "seed") == -1) take(options, "seed");
  if (field(options, "num_predict") == 0) take(options, "num_predict");
  for (const auto& [key, value] : options.items()) {
    if (field(body, key.c_str()).is_null() || (key == "private" && value == true))
      body[key] = std::move(value);
  }

  if (Json format = take(body, "format"); format == "json") {
    body["response_format"] = {{"type", "json_object"}};
  } else if (format.is_object()) {
    body["response_format"] = schema_format(std::move(format));
  } else if (!is_blank(format)) {
    throw ApiError::must_be("format", R"("json" or a JSON Schema)");
  }
}

class OllamaWriter : public ResponseWriter {
 public:
  OllamaWriter(const Setting& setting, Endpoint endpoint)
      : ResponseWriter(setting), is_chat_(endpoint == Endpoint::kChat) {}

  std::string failure(const ApiError& error) override { return json_line(ollama_error(error)); }

 private:
  Json chunk_with(std::string_view text, std::string_view thinking) {
    Json chunk{{"model", model_}, {"created_at", timestamp(std::time(nullptr))}, {"done", false}};
    if (is_chat_) chunk["message"] = {{"role", "assistant"}};
    Json& holder = is_chat_ ? chunk["message"] : chunk;
    holder[is_chat_ ? "content" : "response"] = text;
    if (!thinking.empty()) holder["thinking"] = thinking;
    if (is_private_) holder["private"] = true;
    if (!logprobs_.empty()) chunk["logprobs"] = take_logprobs();
    return chunk;
  }

  void add_text(std::string_view text) override {
    if (streams()) write_(json_line(chunk_with(text, "")));
  }

  void add_reasoning(std::string_view text) override {
    if (streams()) write_(json_line(chunk_with("", text)));
  }

  // Ollama gives only whole calls.
  void add_call(const ToolCallDelta& /*delta*/) override {}

  void close_choice(const Completion& done) override {
    last_ = streams() ? chunk_with("", "") : chunk_with(done.text, done.reasoning.value_or(""));
    for (std::size_t index = 0; index < done.tool_calls.size(); ++index) {
      const ToolCall& call = done.tool_calls[index];
      last_["message"]["tool_calls"].push_back(
          {{"id", call.id},
           {"function", {{"index", index}, {"name", call.name}, {"arguments", call.arguments}}}});
    }
    if (streams() && !done.tool_calls.empty())
      write_(json_line(std::exchange(last_, chunk_with("", ""))));

    const auto nanoseconds = [](double milliseconds) { return std::llround(milliseconds * 1e6); };
    const Timings& timings = done.timings;
    const auto tokens = static_cast<double>(done.usage.completion_tokens);
    const double decode_ms = timings.decode_tps > 0 ? 1000 * tokens / timings.decode_tps : 0;
    last_.update({{"done", true},
                  {"done_reason", done.finish_reason == FinishReason::kLength ? "length" : "stop"},
                  {"total_duration", nanoseconds(timings.first_token_ms + decode_ms)},
                  {"load_duration", 0},
                  {"prompt_eval_count", done.usage.prompt_tokens},
                  {"prompt_eval_duration", nanoseconds(timings.prefill_ms)},
                  {"eval_count", done.usage.completion_tokens},
                  {"eval_duration", nanoseconds(decode_ms)}});
    last_.update(extras_);
  }

  std::string last_text() override { return json_line(last_); }

  bool is_chat_;
  Json last_;
};

class OllamaDialect : public Dialect {
 public:
  explicit OllamaDialect(Endpoint endpoint) : endpoint_(endpoint) {}

  CompletionRequest read(Json body, const Sender& sender) override {
    read_ollama_options(body);
    refuse_keys(body, {"context", "template"});
    refuse_choices_and_restarts(body);
    if (field(body, "stream").is_null()) body["stream"] = true;
    const bool may_truncate = take(body, "truncate") != false;
    const bool is_raw = take_flag(body, "raw");

    const bool is_chat = endpoint_ == Endpoint::kChat;
    if (is_blank(field(body, is_chat ? "messages" : "prompt"))) {
      return {.model = take_text(body, "model"),
              .only_opens_model = true,
              .keep_alive = take_keep_alive(body)};
    }
    if (is_raw) {
      refuse_keys(body, {"system", "images"});
      if (take_flag(body, "logprobs"))
        body["logprobs"] = take_count(body, "top_logprobs", 0).value_or(0);
      return read_request(Endpoint::kText, std::move(body), sender);
    }

    MessageList messages;
    if (is_chat) {
      for (Json& message : take_objects(body, "messages", "messages"))
        read_ollama_message(message, messages);
    } else {
      refuse_keys(body, {"tools"});
      if (std::string system = take_text(body, "system"); !system.empty())
        messages.add("system", Json::array({text_part(std::move(system))}));
      messages.add("user", take_parts(body, "prompt"));
    }
    messages.move_into(body);
    // Ollama's clients count on the server to drop the oldest turns.
    if (may_truncate) body.emplace("truncation", "auto");
    return read_request(Endpoint::kChat, std::move(body), sender);
  }

  std::unique_ptr<ResponseWriter> respond(const ResponseWriter::Setting& setting) override {
    return std::make_unique<OllamaWriter>(setting, endpoint_);
  }

  Json model_opened(const CompletionRequest& request) const override {
    Json answer{{"model", request.model},
                {"created_at", timestamp(std::time(nullptr))},
                {"done", true},
                {"done_reason", request.keep_alive == 0 ? "unload" : "load"}};
    if (endpoint_ == Endpoint::kChat) {
      answer["message"] = {{"role", "assistant"}, {"content", ""}};
    } else {
      answer["response"] = "";
    }
    return answer;
  }

  const char* stream_type() const override { return "application/x-ndjson"; }
  std::string_view ping() const override { return ""; }

 private:
  Endpoint endpoint_;
};

}  // namespace

std::string timestamp(std::time_t time) { return fmt::format("{:%FT%TZ}", fmt::gmtime(time)); }

std::unique_ptr<Dialect> ollama_dialect(Endpoint endpoint) {
  return std::make_unique<OllamaDialect>(endpoint);
}

}  // namespace sedum::server
