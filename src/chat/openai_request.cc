// A request's size, its options and its raw prompt.
#include <algorithm>
#include <charconv>
#include <random>
#include <utility>

#include "base/json_size.h"
#include "chat/openai.h"
#include "text/json_member.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxRequestBytes = 64 << 20;
constexpr std::size_t kMaxStopStrings = 256;
constexpr std::size_t kMaxStopBytes = 64 << 10;  // Matching takes many times this.
constexpr std::size_t kMaxCacheKeyBytes = 4096;
constexpr std::size_t kMaxTopLogprobs = 64;
constexpr std::string_view kKeysReadLater[] = {
    "messages",    "prompt",          "chat_template_kwargs", "tools",
    "tool_choice", "response_format", "reasoning_effort"};

Error must_be(std::string_view key, std::string_view wanted) {
  return fail(ErrorKind::kInvalidArgument, "`{}` must be {}", key, wanted);
}

Status read_stop(const Json& value, GenerationOptions& options) {
  std::size_t bytes = 0;
  // Iterating over a lone string visits that string.
  for (const Json& stop : value) {
    if (value.is_object() || !stop.is_string() || stop.get_ref<const std::string&>().empty() ||
        options.stop.size() == kMaxStopStrings) {
      return must_be("stop",
                     formatted("a string or up to {} strings, none empty", kMaxStopStrings));
    }
    bytes += stop.get_ref<const std::string&>().size();
    if (bytes > kMaxStopBytes)
      return must_be("stop", formatted("at most {} bytes in all", kMaxStopBytes));
    options.stop.push_back(stop);
  }
  return {};
}

Status read_logit_bias(const Json& biases, std::size_t vocabulary, GenerationOptions& options) {
  const Error wrong = must_be(
      "logit_bias",
      formatted("an object of token ids below {}, with numbers from -100 to 100", vocabulary));
  if (!biases.is_object()) return wrong;
  for (const auto& [key, bias] : biases.items()) {
    std::size_t token = vocabulary;
    const char* end = key.data() + key.size();
    if (std::from_chars(key.data(), end, token).ptr != end || token >= vocabulary ||
        !bias.is_number() || bias < -100 || bias > 100) {
      return wrong;
    }
    options.logit_bias.push_back({bias, static_cast<Token>(token)});
  }
  return {};
}

Status read_raw_prompt(Json prompt, const Model& model, ChatRequest& request) {
  const auto is_token = [&](const Json& id) {
    return id.is_number_unsigned() && id < model.spec().vocabulary_size;
  };
  if (prompt.is_string()) {
    request.prompt_text = std::move(prompt.get_ref<std::string&>());
  } else if (prompt.is_array() && std::all_of(prompt.begin(), prompt.end(), is_token)) {
    prompt.get_to(request.prompt_tokens);
  } else {
    return must_be("prompt", "a string, or a list of the model's token ids");
  }
  return {};
}

// A template has only a switch. Levels of effort are for a cloud.
Status read_reasoning_effort(const Json& effort, Json& variables) {
  constexpr std::string_view kEfforts[] = {"none", "minimal", "low", "medium", "high", "xhigh"};
  if (effort.is_null()) return {};
  if (!effort.is_string() || std::ranges::count(kEfforts, effort.get<std::string_view>()) == 0) {
    return must_be("reasoning_effort", "none, minimal, low, medium, high or xhigh");
  }
  variables.emplace("enable_thinking", effort != "none" && effort != "minimal");
  return {};
}

Status read_option(const std::string& key, const Json& value, const Model& model,
                   ChatRequest& request) {
  GenerationOptions& options = request.options;
  SEDUM_ASSIGN(const bool is_sampling, options.sampling.set(key, value));
  if (is_sampling || std::ranges::count(kKeysReadLater, key) > 0) return {};
  if (key == "stop") return read_stop(value, options);
  if (key == "logit_bias") return read_logit_bias(value, model.spec().vocabulary_size, options);

  const std::pair<std::string_view, bool*> flags[] = {
      {"ignore_eos", &options.ignore_eos},
      {"speculate", &options.speculate},
      {"continue_final_message", &request.may_continue},
      {"restart", &request.may_restart},
      {"show_sent", &request.shows_sent},
      {"private", &request.has_private_mark},
      {"parallel_tool_calls", &request.answer.allows_several_calls}};
  for (const auto& [name, flag] : flags) {
    if (key != name) continue;
    if (!value.is_boolean()) return must_be(key, "true or false");
    *flag = value;
    return {};
  }

  if (key == "max_tokens") {
    if (!value.is_number_unsigned()) return must_be(key, "a whole number");
    options.max_tokens = saturated_size(value.get<std::uint64_t>());
  } else if (key == "seed") {
    if (!value.is_number_integer()) return must_be(key, "an integer");
    options.seed = value.is_number_unsigned()
                       ? value.get<std::uint64_t>()
                       : static_cast<std::uint64_t>(value.get<std::int64_t>());
  } else if (key == "prompt_cache_key") {
    if (!value.is_string() || value.get_ref<const std::string&>().size() > kMaxCacheKeyBytes) {
      return must_be(key, formatted("a string of up to {} bytes", kMaxCacheKeyBytes));
    }
    options.cache_key = value;
  } else if (key == "adapter") {
    if (!value.is_string()) return must_be(key, "the name of an adapter");
    options.adapter = value;
  } else if (key == "route") {
    if (value != "local" && value != "auto" && value != "cloud") {
      return must_be(key, R"("local", "auto" or "cloud")");
    }
    if (value != "auto")
      request.route = value == "local" ? RoutePolicy::kLocal : RoutePolicy::kCloud;
  } else if (key == "truncation") {
    if (value != "auto" && value != "disabled") return must_be(key, R"("auto" or "disabled")");
    request.may_drop_turns = value == "auto";
  } else if (key == "logprobs") {
    if (!value.is_boolean()) return must_be(key, "true or false");
    if (value == true) options.top_logprobs = options.top_logprobs.value_or(0);
  } else if (key == "top_logprobs") {
    if (!value.is_number_unsigned() || value > kMaxTopLogprobs) {
      return must_be(key, formatted("a whole number up to {}", kMaxTopLogprobs));
    }
    options.top_logprobs = value.get<std::size_t>();
  } else {
    return fail(ErrorKind::kInvalidArgument, "the request has the unknown key `{:.60}`", key);
  }
  return {};
}

Status read_options(const Json& json, const Model& model, ChatRequest& request) {
  GenerationOptions& options = request.options;
  options.sampling = model.settings().sampling;
  options.seed = std::random_device()();
  for (const auto& [key, value] : json.items()) {
    if (!value.is_null()) SEDUM_TRY(read_option(key, value, model, request));
  }
  // A cloud has no such adapter, and would not answer as it was trained to.
  if (!options.adapter.empty() && request.route == RoutePolicy::kAuto)
    request.route = RoutePolicy::kLocal;
  // A cut-off would do nothing to a model that is greedy by default, so it asks for sampling.
  const auto has = [&](const char* key) { return !member(json, key).is_null(); };
  const bool has_cut_off = has("top_k") || has("top_p") || has("min_p");
  if (has_cut_off && !has("temperature") && options.sampling.temperature == 0)
    options.sampling.temperature = 1;
  if (member(json, "logprobs") == false && std::exchange(options.top_logprobs, {}) > 0)
    return must_be("logprobs", "true for `top_logprobs`");
  return {};
}

// Takes the prompt out of `json`, with all that only a template reads.
Status read_prompt(Json& json, const Model& model, ChatRequest& request) {
  Json messages = take_value(json, "messages");
  Json prompt = take_value(json, "prompt");
  if (messages.is_null() == prompt.is_null())
    return fail(ErrorKind::kInvalidArgument, "the request needs one of `messages` and `prompt`");
  if (messages.is_null()) {
    for (const char* key : {"chat_template_kwargs", "reasoning_effort", "tools", "tool_choice"}) {
      if (!member(json, key).is_null()) return must_be(key, "left out for a raw prompt");
    }
    if (request.may_drop_turns) return must_be("truncation", "left out for a raw prompt");
    return read_raw_prompt(std::move(prompt), model, request);
  }
  Json variables = take_value(json, "chat_template_kwargs");
  if (!variables.is_null() && !variables.is_object())
    return must_be("chat_template_kwargs", "an object");
  SEDUM_TRY(read_reasoning_effort(member(json, "reasoning_effort"), variables));
  if (!variables.is_null()) request.template_variables = share(std::move(variables));
  SEDUM_ASSIGN(request.messages, read_messages(std::move(messages), request.memory));
  return {};
}

std::size_t bytes_held_by(const ChatRequest& request) {
  std::size_t bytes = request.prompt_tokens.size() * sizeof(Token) +
                      (request.prompt_text ? request.prompt_text->size() : 0);
  for (const Message& message : request.messages) bytes += held_bytes(message);
  for (const ToolDefinition& tool : request.answer.tools) bytes += held_bytes(*tool.function);
  for (const SharedJson& json : {request.template_variables, request.answer.format.schema})
    bytes += json ? held_bytes(*json) : 0;
  return bytes + held_bytes(*request.given_options);
}

// A stretch from the middle, in whole characters.
std::string_view sample_of(std::string_view text) {
  constexpr std::size_t kSampleBytes = 2048;
  const auto start_of_character = [&](std::size_t at) {
    while (at < text.size() && (text[at] & 0xC0) == 0x80) ++at;
    return at;
  };
  const std::size_t spare = text.size() - std::min(text.size(), kSampleBytes);
  const std::size_t begin = start_of_character(spare / 2);
  return text.substr(begin, start_of_character(begin + kSampleBytes) - begin);
}

}  // namespace

RequestSize measure_request(std::string_view json) {
  const auto [parsing_bytes, longest_text] = measure_json_text(json);
  RequestSize size{.parsing_bytes = parsing_bytes,
                   .longest_text = longest_text,
                   .sample = std::string(sample_of(json))};
  int depth = 0;
  std::string_view key;  // The request's own key, in whose value the scan is.
  for (std::size_t at = 0; at < json.size(); ++at) {
    const std::size_t start = at;
    const char byte = json[at];
    if (byte == '"') {
      ++at;
      while (at < json.size() && json[at] != '"') at += json[at] == '\\' ? 2 : 1;
      const std::string_view text = json.substr(start + 1, at - start - 1);
      if (depth == 1) key = text;
      if (text.starts_with("data:")) continue;
    } else if (byte == '{' || byte == '[') {
      const bool opens_grammar =
          key == "tools" ? depth == 2 : key == "response_format" && depth == 1;
      size.grammars += opens_grammar ? 1 : 0;
      ++depth;
    } else if (byte == '}' || byte == ']') {
      --depth;
    } else if (byte == ',' || byte == ':') {
      ++size.values;
    }
    size.text_bytes += at + 1 - start;
    if (key == "tools" || key == "response_format") size.grammar_text_bytes += at + 1 - start;
  }
  return size;
}

Result<Json> parse_request_json(std::string_view json, const RequestSize& size,
                                Reservation& memory) {
  if (json.size() > kMaxRequestBytes) {
    return fail(ErrorKind::kInvalidArgument, "the request has {} bytes; the limit is {}",
                json.size(), kMaxRequestBytes);
  }
  SEDUM_TRY(memory.grow_to(size.parsing_bytes));
  Result<Json> parsed = parse_json(json);
  if (!parsed.ok()) return about("the request", parsed.error());
  if (!parsed->is_object())
    return fail(ErrorKind::kInvalidArgument, "the request must be a JSON object");
  return parsed;
}

Result<std::shared_ptr<ChatRequest>> read_request(std::string_view json, const RequestSize& size,
                                                  const Model& model) {
  auto request = std::make_shared<ChatRequest>();
  request->size = size;
  request->received = std::chrono::steady_clock::now();
  SEDUM_ASSIGN(Json parsed, parse_request_json(json, size, request->memory));
  SEDUM_TRY(read_options(parsed, model, *request));
  SEDUM_TRY(read_prompt(parsed, model, *request));
  SEDUM_ASSIGN(request->answer, read_answer_spec(parsed));
  parsed.erase("tools");
  request->given_options = share(std::move(parsed));
  request->memory.shrink_to(bytes_held_by(*request));
  return request;
}

}  // namespace sedum
