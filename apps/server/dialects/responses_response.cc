// A response is a list of items, which a stream opens, fills and closes one after another. A whole
// response is made in the same way, with nothing sent.
#include "server/dialects/dialect.h"
#include "server/dialects/responses.h"
#include "server/request_body.h"

namespace sedum::server {
namespace {

class ItemWriter : public ResponseWriter {
 public:
  ItemWriter(const Setting& setting, ResponsesContext& context, ResponseStore& store)
      : ResponseWriter(setting), context_(context), store_(store) {}

  // Some clients act only on the one event, and some only on the other.
  std::string failure(const ApiError& error) override {
    const Json fault = error.body()["error"];
    const Json code = fault["code"].is_null() ? Json("server_error") : fault["code"];
    Json failed = response("failed");
    failed["error"] = {{"code", code}, {"message", fault["message"]}};
    const std::string first = event("error", {{"code", code},
                                              {"message", fault["message"]},
                                              {"param", fault["param"]},
                                              {"error", fault}});
    return first + event("response.failed", {{"response", std::move(failed)}});
  }

 private:
  std::string event(const std::string& type, const Json& fields) {
    Json whole{{"type", type}, {"sequence_number", sequence_number_++}};
    whole.update(fields);
    return named_event(whole);
  }

  void send(const std::string& type, const Json& fields) {
    if (streams()) write_(event("response." + type, fields));
  }

  // For the item that is open.
  void send_in_item(const std::string& type, Json fields) {
    fields["item_id"] = item_["id"];
    fields["output_index"] = output_.size();
    if (item_.contains("content")) fields["content_index"] = 0;
    send(type, fields);
  }

  Json response(const char* status) const {
    Json whole{{"id", "resp_" + id_}, {"object", "response"}, {"created_at", created_},
               {"status", status},    {"error", nullptr},     {"incomplete_details", nullptr},
               {"model", model_},     {"output", output_},    {"usage", nullptr}};
    if (context_.settings.is_object()) whole.update(context_.settings);
    return whole;
  }

  bool is_open(const char* type) const { return field(item_, "type") == type; }

  Json part() const {
    if (is_open("reasoning")) return {{"type", "reasoning_text"}, {"text", text_}};
    return {{"type", "output_text"},
            {"text", text_},
            {"annotations", Json::array()},
            {"logprobs", text_logprobs_}};
  }

  void open_item(std::string_view kind, const Json& fields) {
    close_item("completed");
    item_ = {{"id", item_id(kind, id_, output_.size())}, {"status", "in_progress"}};
    item_.update(fields);
    if (is_private_) item_["private"] = true;
    send("output_item.added", {{"output_index", output_.size()}, {"item", item_}});
    if (is_open("message")) send_in_item("content_part.added", {{"part", part()}});
  }

  void close_item(const std::string& status) {
    if (item_.is_null()) return;
    if (is_open("message")) {
      send_in_item("output_text.done", {{"text", text_}, {"logprobs", text_logprobs_}});
      send_in_item("content_part.done", {{"part", part()}});
    } else if (is_open("reasoning")) {
      send_in_item("reasoning_text.done", {{"text", text_}});
    } else if (is_open("function_call")) {
      item_["arguments"] = text_;
      send_in_item("function_call_arguments.done", {{"name", item_["name"]}, {"arguments", text_}});
    } else {
      const Json input = field(Json::parse(text_, nullptr, /*allow_exceptions=*/false), "input");
      if (input.is_string()) item_["input"] = input;
      send_in_item("custom_tool_call_input.delta", {{"delta", item_["input"]}});
      send_in_item("custom_tool_call_input.done", {{"input", item_["input"]}});
    }
    if (item_.contains("content")) item_["content"].push_back(part());
    item_["status"] = status;
    // Agents run a call as soon as its item is done, so that waits until the reply is validated.
    if (item_.contains("call_id")) {
      unchecked_calls_.push_back(output_.size());
    } else {
      send("output_item.done", {{"output_index", output_.size()}, {"item", item_}});
    }
    output_.push_back(std::exchange(item_, nullptr));
    text_.clear();
    text_logprobs_.clear();
  }

  void open_choice() override {
    send("created", {{"response", response("in_progress")}});
    send("in_progress", {{"response", response("in_progress")}});
  }

  void open_message() {
    open_item("msg", {{"type", "message"}, {"role", "assistant"}, {"content", Json::array()}});
  }

  void add_text(std::string_view text) override {
    if (!is_open("message")) open_message();
    text_ += text;
    const Json logprobs = take_logprobs();
    if (!streams()) text_logprobs_.insert(text_logprobs_.end(), logprobs.begin(), logprobs.end());
    send_in_item("output_text.delta", {{"delta", text}, {"logprobs", logprobs}});
  }

  void add_reasoning(std::string_view text) override {
    if (!is_open("reasoning"))
      open_item("rs",
                {{"type", "reasoning"}, {"summary", Json::array()}, {"content", Json::array()}});
    text_ += text;
    ++reasoning_pieces_;
    logprobs_.clear();
    send_in_item("reasoning_text.delta", {{"delta", text}});
  }

  void open_call(const std::string& id, const std::string& function) {
    const auto offered = context_.tools.find(function);
    const OfferedTool tool =
        offered == context_.tools.end() ? OfferedTool{function} : offered->second;
    Json call{{"type", tool.is_custom ? "custom_tool_call" : "function_call"},
              {"call_id", id},
              {"name", tool.name},
              {tool.is_custom ? "input" : "arguments", ""}};
    if (!tool.space.empty()) call["namespace"] = tool.space;
    open_item(tool.is_custom ? "ctc" : "fc", call);
  }

  void add_call(const ToolCallDelta& delta) override {
    if (delta.id) open_call(*delta.id, delta.name.value_or(""));
    text_ += delta.arguments;
    logprobs_.clear();
    if (is_open("function_call") && !delta.arguments.empty())
      send_in_item("function_call_arguments.delta", {{"delta", delta.arguments}});
  }

  void restart(const Json& /*why*/) override {
    item_ = nullptr;
    output_.clear();
    unchecked_calls_.clear();
    reasoning_pieces_ = 0;
    text_.clear();
    text_logprobs_.clear();
  }

  void close_choice(const Completion& done) override {
    const bool is_whole =
        done.finish_reason == FinishReason::kStop || done.finish_reason == FinishReason::kToolCalls;
    if (!is_whole) {
      incomplete_reason_ =
          done.finish_reason == FinishReason::kLength ? "max_output_tokens" : "content_filter";
    }
    const bool is_call = item_.contains("call_id");
    const bool is_cut = is_call ? done.tool_calls.size() < arguments_.size() : !is_whole;
    close_item(is_cut ? "incomplete" : "completed");
    // A call that was cut off is left out, so that it cannot be run by mistake.
    if (is_call && is_cut) {
      output_.erase(output_.size() - 1);
      unchecked_calls_.pop_back();
    }
    // Something must carry a private mark back.
    if (output_.empty()) {
      open_message();
      close_item(is_whole ? "completed" : "incomplete");
    }
    for (const std::size_t index : unchecked_calls_)
      send("output_item.done", {{"output_index", index}, {"item", output_[index]}});
  }

  std::string last_text() override {
    const char* status = incomplete_reason_.empty() ? "completed" : "incomplete";
    Json whole = response(status);
    if (!incomplete_reason_.empty()) whole["incomplete_details"] = {{"reason", incomplete_reason_}};
    whole["usage"] = {{"input_tokens", usage_.prompt_tokens},
                      {"input_tokens_details",
                       {{"cached_tokens", usage_.cached_tokens}, {"cache_write_tokens", 0}}},
                      {"output_tokens", usage_.completion_tokens},
                      {"output_tokens_details", {{"reasoning_tokens", reasoning_pieces_}}},
                      {"total_tokens", usage_.prompt_tokens + usage_.completion_tokens}};
    whole.update(extras_);
    if (std::optional<StoredResponse> stored = std::exchange(context_.to_store, {})) {
      stored->id = whole["id"];
      stored->response = dump(whole);
      store_.keep(*std::move(stored));
    }
    if (!streams()) return dump(whole);
    return event(std::string("response.") + status, {{"response", std::move(whole)}});
  }

  ResponsesContext& context_;
  ResponseStore& store_;
  std::size_t sequence_number_ = 0;
  Json output_ = Json::array();  // The items that are closed.
  std::vector<std::size_t> unchecked_calls_;
  Json item_;         // The one that is open, or null,
  std::string text_;  // and its text or arguments so far.
  Json text_logprobs_ = Json::array();
  std::size_t reasoning_pieces_ = 0;  // The library gives about one for each token.
  std::string incomplete_reason_;
};

class ResponsesDialect : public Dialect {
 public:
  explicit ResponsesDialect(ResponseStore& store) : store_(store) {}

  CompletionRequest read(Json body, const Sender& sender) override {
    context_ = responses_to_chat(body, store_, sender.bearer_token);
    CompletionRequest request = read_request(Endpoint::kChat, std::move(body), sender);
    context_.history_memory.resize(0);
    return request;
  }

  void forget() override { context_ = {}; }

  std::unique_ptr<ResponseWriter> respond(const ResponseWriter::Setting& setting) override {
    return std::make_unique<ItemWriter>(setting, context_, store_);
  }

 private:
  ResponseStore& store_;
  ResponsesContext context_;
};

}  // namespace

std::unique_ptr<Dialect> responses_dialect(ResponseStore& store) {
  return std::make_unique<ResponsesDialect>(store);
}

}  // namespace sedum::server
