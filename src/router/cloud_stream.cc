#include "router/cloud_stream.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <utility>

#include "tasks/reply_output.h"

namespace sedum::router {
namespace {

constexpr std::size_t kMaxCalls = 1024;

// Endpoints send null as freely as they leave a key out. A value of another type throws.
template <typename T>
T given_or(const Json& object, const char* key, T fallback) {
  const auto found = object.find(key);
  return found == object.end() || found->is_null() ? std::move(fallback) : found->get<T>();
}

std::string text_at(const Json& object, const char* key) {
  return given_or<std::string>(object, key, "");
}
Json part_at(const Json& object, const char* key) { return given_or(object, key, Json()); }

Json logprob_of(const Json& entry) {
  const std::string token = text_at(entry, "token");
  return {
      {"token", token},
      {"bytes", given_or(entry, "bytes", std::vector<std::uint8_t>(token.begin(), token.end()))},
      {"id", nullptr},
      {"logprob", entry.at("logprob").get<double>()}};
}

std::optional<Json> as_object(const std::string& text) {
  Result<Json> parsed = parse_json(text);
  return parsed.ok() && parsed->is_object() ? std::optional<Json>(*std::move(parsed))
                                            : std::nullopt;
}

}  // namespace

Result<std::size_t> CloudStream::read(std::string_view bytes) {
  std::size_t count = 0;
  for (std::size_t end = bytes.find('\n'); end != std::string_view::npos && !is_over_;
       end = bytes.find('\n')) {
    line_ += bytes.substr(0, end);
    bytes.remove_prefix(end + 1);
    if (line_.ends_with('\r')) line_.pop_back();
    if (line_.starts_with("\xEF\xBB\xBF")) line_.erase(0, 3);
    if (line_.starts_with("data:"))
      data_.append(line_, line_.starts_with("data: ") ? 6 : 5) += '\n';
    if (line_.empty() && data_.size() > 1) {
      SEDUM_TRY(read_data(data_));
      ++count;
    }
    if (line_.empty()) data_.clear();
    line_.clear();
  }
  line_ += bytes;
  return count;
}

Status CloudStream::read_data(std::string_view data) {
  is_over_ = data == "[DONE]\n";
  if (is_over_) return {};
  const Result<Json> chunk = parse_json(data);
  if (!chunk.ok())
    return fail(ErrorKind::kNetwork, "sent an event that is {}", chunk.error().message);
  try {
    if (const Json error = part_at(*chunk, "error"); !error.is_null()) {
      const bool blames_request = part_at(error, "code") == 400;
      return fail(blames_request ? ErrorKind::kInvalidArgument : ErrorKind::kNetwork,
                  "failed in mid-reply: {}",
                  error.is_object() ? text_at(error, "message") : dump_json(error));
    }
    model_ = given_or(*chunk, "model", model_);
    if (const Json usage = part_at(*chunk, "usage"); usage.contains("completion_tokens")) {
      const auto count = [](const Json& object, const char* key) -> std::size_t {
        return given_or<std::uint32_t>(object, key, 0);
      };
      usage_ = {count(usage, "prompt_tokens"),
                count(part_at(usage, "prompt_tokens_details"), "cached_tokens"),
                count(usage, "completion_tokens"), count(usage, "total_tokens")};
    }
    if (const Json choices = part_at(*chunk, "choices"); !choices.empty())
      read_choice(choices.at(0));
  } catch (const Json::exception& exception) {
    return fail(ErrorKind::kNetwork, "sent a malformed event ({})", exception.what());
  }
  if (calls_.size() > kMaxCalls) return fail(ErrorKind::kNetwork, "made over {} calls", kMaxCalls);
  return {};
}

void CloudStream::read_choice(const Json& choice) {
  ++pieces_;
  for (const Json& entry : part_at(part_at(choice, "logprobs"), "content")) {
    Json token = logprob_of(entry);
    Json& rivals = token["top_logprobs"] = Json::array();
    for (const Json& rival : part_at(entry, "top_logprobs")) rivals.push_back(logprob_of(rival));
    events_.push_back({Event::Kind::kLogprobs, dump_json(token)});
  }
  const Json delta = part_at(choice, "delta");
  const std::string thought = given_or(delta, "reasoning_content", text_at(delta, "reasoning"));
  add_text(Event::Kind::kReasoning, reasoning_,
           request_.redaction.restore(thought, reasoning_.held));
  const std::string said = text_at(delta, "content") + text_at(delta, "refusal");
  add_text(Event::Kind::kText, text_, request_.redaction.restore(said, text_.held));
  for (const Json& call : part_at(delta, "tool_calls")) read_call(call);
  finish_reason_ = given_or(choice, "finish_reason", finish_reason_);
}

void CloudStream::add_text(Event::Kind kind, Text& text, const std::string& settled) {
  if (settled.empty()) return;
  text.whole += settled;
  events_.push_back({kind, settled});
}

// Gemini leaves out the index, or gives every call the same. So a new id is a new call too, and so
// is a name that follows whole arguments.
void CloudStream::read_call(const Json& delta) {
  const Json function = part_at(delta, "function");
  const std::string id = text_at(delta, "id");
  const std::string name = text_at(function, "name");
  std::optional<std::int64_t> index;
  if (const Json given = part_at(delta, "index"); !given.is_null())
    index = given.get<std::int64_t>();

  const auto known = std::find_if(calls_.rbegin(), calls_.rend(), [&](const Call& call) {
    if (!id.empty() && !name.empty()) return call.id == id;
    if (!name.empty() && as_object(call.arguments.whole)) return false;
    return index ? call.index == index : name.empty();
  });
  std::size_t number = calls_.rend() - known - 1;
  Json piece = Json::object();
  if (known == calls_.rend()) {
    number = calls_.size();
    calls_.push_back({.index = index, .id = id.empty() ? new_call_id() : id, .name = name});
    piece = {{"id", calls_.back().id}, {"name", name}};
  }
  Call& call = calls_[number];
  if (const Json extra = part_at(delta, "extra_content"); !extra.is_null()) {
    call.extra = dump_json(piece["extra_content"] = extra);
  }
  add_arguments(number,
                request_.redaction.restore(text_at(function, "arguments"), call.arguments.held),
                std::move(piece));
}

void CloudStream::add_arguments(std::size_t number, const std::string& settled, Json piece) {
  if (settled.empty() && piece.empty()) return;
  calls_[number].arguments.whole += settled;
  piece["index"] = number;
  piece["arguments"] = settled;
  events_.push_back({Event::Kind::kToolCall, dump_json(piece)});
}

Status CloudStream::finish() {
  add_text(Event::Kind::kReasoning, reasoning_, std::exchange(reasoning_.held, {}));
  add_text(Event::Kind::kText, text_, std::exchange(text_.held, {}));
  if (finish_reason_ == "abort" || finish_reason_ == "error") {
    return fail(ErrorKind::kNetwork, "ended its reply with `{}`", finish_reason_);
  }
  if (text_.whole.empty() && reasoning_.whole.empty() && calls_.empty() &&
      finish_reason_ != "content_filter") {
    return fail(ErrorKind::kNetwork, "gave an empty reply");
  }
  const bool was_cut = finish_reason_ == "length" || finish_reason_ == "content_filter";
  for (std::size_t number = 0; number < calls_.size(); ++number) {
    Call& call = calls_[number];
    const bool has_none = !was_cut && call.arguments.whole.empty() && call.arguments.held.empty();
    add_arguments(number, has_none ? "{}" : std::exchange(call.arguments.held, {}), Json::object());
    if (!request_.tool_names.contains(call.name)) {
      return fail(ErrorKind::kNetwork, "called `{:.60}`, which is not a tool", call.name);
    }
    if (!was_cut && !as_object(call.arguments.whole)) {
      return fail(ErrorKind::kNetwork, "called `{}` with arguments that are not a JSON object",
                  call.name);
    }
  }
  // Gemini says "stop" after calls.
  if (!was_cut) finish_reason_ = calls_.empty() ? "stop" : "tool_calls";
  return {};
}

CloudStream::Usage CloudStream::usage() const {
  std::size_t bytes = text_.whole.size() + reasoning_.whole.size();
  for (const Call& call : calls_) bytes += call.arguments.whole.size();
  return usage_.value_or(Usage{.prompt_tokens = request_.prompt_tokens,
                               .completion_tokens = std::max(pieces_, bytes / 4)});
}

Json CloudStream::summary() const {
  Json calls = Json::array();
  for (const Call& call : calls_) {
    const std::optional<Json> arguments = as_object(call.arguments.whole);
    if (!arguments) break;
    calls.push_back({{"id", call.id}, {"name", call.name}, {"arguments", *arguments}});
    if (!call.extra.empty()) calls.back()["extra_content"] = Json::parse(call.extra);
  }
  const Usage used = usage();
  return {{"text", text_.whole},
          {"reasoning", reasoning_.whole.empty() ? Json() : Json(reasoning_.whole)},
          {"tool_calls", std::move(calls)},
          {"finish_reason", finish_reason_},
          {"usage",
           {{"prompt_tokens", used.prompt_tokens},
            {"cached_tokens", used.cached_tokens},
            {"completion_tokens", used.completion_tokens},
            {"guessed_tokens", 0},
            {"forced_tokens", 0}}}};
}

}  // namespace sedum::router
