#include "chat/request.h"

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <random>
#include <utility>

#include "base/json_size.h"
#include "chat/conversation.h"
#include "chat/privacy.h"
#include "text/long_text.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxRequestBytes = 64 << 20;
constexpr std::size_t kMaxStopStrings = 256;
constexpr std::size_t kMaxStopBytes = 64 << 10;  // Matching takes many times this.
constexpr std::size_t kMaxCacheKeyBytes = 4096;
constexpr std::size_t kMaxTopLogprobs = 64;
constexpr std::string_view kKeysReadLater[] = {
    "messages",   "prompt",  "chat_template_kwargs", "tools", "tool_choice",
    "logit_bias", "private", "reasoning_effort"};

Error must_be(std::string_view key, std::string_view wanted) {
  return fail(ErrorKind::kInvalidArgument, "`{}` must be {}", key, wanted);
}

Status read_stop(const Json& value, Request& request) {
  std::size_t bytes = 0;
  // Iterating over a lone string visits that string.
  for (const Json& stop : value) {
    if (value.is_object() || !stop.is_string() || stop.get_ref<const std::string&>().empty() ||
        request.stop.size() == kMaxStopStrings) {
      return must_be("stop",
                     formatted("a string or up to {} strings, none empty", kMaxStopStrings));
    }
    bytes += stop.get_ref<const std::string&>().size();
    if (bytes > kMaxStopBytes)
      return must_be("stop", formatted("at most {} bytes in all", kMaxStopBytes));
    request.stop.push_back(stop);
  }
  return {};
}

Status read_logit_bias(const Json& biases, std::size_t vocabulary, Request& request) {
  const Error wrong = must_be(
      "logit_bias",
      formatted("an object of token ids below {}, with numbers from -100 to 100", vocabulary));
  if (biases.is_null()) return {};
  if (!biases.is_object()) return wrong;
  for (const auto& [key, bias] : biases.items()) {
    std::size_t token = vocabulary;
    const char* end = key.data() + key.size();
    if (std::from_chars(key.data(), end, token).ptr != end || token >= vocabulary ||
        !bias.is_number() || bias < -100 || bias > 100) {
      return wrong;
    }
    request.logit_bias.push_back({bias, static_cast<Token>(token)});
  }
  return {};
}

Status read_raw_prompt(Json& prompt, const Model& model, std::size_t context, Request& request) {
  const auto is_token = [&](const Json& id) {
    return id.is_number_unsigned() && id < model.spec().vocabulary_size;
  };
  if (prompt.is_string()) {
    request.text = std::move(prompt.get_ref<std::string&>());
    SEDUM_ASSIGN(const bool is_too_long, is_far_too_long({request.text}, model, context, request));
    if (is_too_long) return {};
    SEDUM_ASSIGN(request.tokens, model.tokenizer().encode(request.text, {.add_special = true}));
  } else if (prompt.is_array() && std::all_of(prompt.begin(), prompt.end(), is_token)) {
    prompt.get_to(request.tokens);
    if (request.tokens.size() <= context || request.may_pass_context)
      request.text = model.tokenizer().decode(request.tokens);
  } else {
    return must_be("prompt", "a string, or a list of the model's token ids");
  }
  if (!request.tokens.empty()) request.landmarks = {request.tokens.size() - 1};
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

Status read_option(const std::string& key, const Json& value, Request& request) {
  SEDUM_ASSIGN(const bool is_sampling, request.sampling.set(key, value));
  if (is_sampling || std::ranges::count(kKeysReadLater, key) > 0) return {};
  if (key == "response_format") return read_format(value, request.rules);
  if (key == "stop") return read_stop(value, request);

  if (key == "max_tokens") {
    if (!value.is_number_unsigned()) return must_be(key, "a whole number");
    request.max_tokens = value;
  } else if (key == "seed") {
    if (!value.is_number_integer()) return must_be(key, "an integer");
    request.seed = value.is_number_unsigned()
                       ? value.get<std::uint64_t>()
                       : static_cast<std::uint64_t>(value.get<std::int64_t>());
  } else if (key == "ignore_eos" || key == "speculate") {
    if (!value.is_boolean()) return must_be(key, "true or false");
    (key == "speculate" ? request.speculate : request.ignore_eos) = value;
  } else if (key == "parallel_tool_calls") {
    if (!value.is_boolean()) return must_be(key, "true or false");
    request.rules.allows_several_calls = value;
  } else if (key == "restart") {
    if (!value.is_boolean()) return must_be(key, "true or false");
  } else if (key == "prompt_cache_key") {
    if (!value.is_string() || value.get_ref<const std::string&>().size() > kMaxCacheKeyBytes) {
      return must_be(key, formatted("a string of up to {} bytes", kMaxCacheKeyBytes));
    }
    request.cache_key = value;
  } else if (key == "route") {
    if (value != "local" && value != "auto" && value != "cloud") {
      return must_be(key, R"("local", "auto" or "cloud")");
    }
    request.needs_cloud = value == "cloud";
  } else if (key == "truncation") {
    if (value != "auto" && value != "disabled") return must_be(key, R"("auto" or "disabled")");
    request.may_drop_turns = value == "auto";
  } else if (key == "logprobs") {
    if (!value.is_boolean()) return must_be(key, "true or false");
    if (value == true) request.top_logprobs = request.top_logprobs.value_or(0);
  } else if (key == "top_logprobs") {
    if (!value.is_number_unsigned() || value > kMaxTopLogprobs) {
      return must_be(key, formatted("a whole number up to {}", kMaxTopLogprobs));
    }
    request.top_logprobs = value.get<std::size_t>();
  } else {
    return fail(ErrorKind::kInvalidArgument, "the request has the unknown key `{:.60}`", key);
  }
  return {};
}

Result<Reservation> reserve_to_parse(std::string_view json, std::size_t context,
                                     PromptOptions options) {
  const JsonTextSize size = measure_json_text(json);
  Result<Reservation> room = Reservation::of(size.parsing_bytes);
  // A higher ceiling would not help such a request, so it must not be told to raise it.
  if (!room.ok() && !options.may_pass_context && size.longest_text > kMaxBytesPerToken * context) {
    return fail(ErrorKind::kContextFull,
                "the prompt has a text of {} bytes, but the context holds {} tokens; shorten it",
                size.longest_text, context);
  }
  return room;
}

}  // namespace

Result<bool> is_far_too_long(const std::vector<std::string_view>& texts, const Model& model,
                             std::size_t context, Request& request) {
  request.tokens.clear();
  request.estimated_tokens = 0;
  if (request.may_pass_context) return false;
  SEDUM_ASSIGN(const std::optional<LongText> found,
               find_too_long(texts, context, model.tokenizer()));
  if (found) request.estimated_tokens = found->estimated_tokens;
  return found.has_value();
}

Result<Request> parse_request(std::string_view json, const Model& model, std::size_t context,
                              const PrivateReplies& earlier, PromptOptions options) {
  if (json.size() > kMaxRequestBytes) {
    return fail(ErrorKind::kInvalidArgument, "the request has {} bytes; the limit is {}",
                json.size(), kMaxRequestBytes);
  }
  SEDUM_ASSIGN(Reservation room, reserve_to_parse(json, context, options));
  Result<Json> parsed = parse_json(json);
  if (!parsed.ok()) return about("the request", parsed.error());
  if (!parsed->is_object())
    return fail(ErrorKind::kInvalidArgument, "the request must be a JSON object");
  room.shrink_to(held_bytes(*parsed));

  Request request{.asked_context = std::max(context, options.asked_context),
                  .may_pass_context = options.may_pass_context,
                  .sampling = model.settings().sampling,
                  .seed = std::random_device()()};
  for (const auto& [key, value] : parsed->items()) {
    if (!value.is_null()) SEDUM_TRY(read_option(key, value, request));
  }
  SEDUM_ASSIGN(request.is_private, is_private(*parsed, earlier));
  SEDUM_ASSIGN(request.answer_check, AnswerCheck::from(*parsed));
  const auto take = [&](const char* key) {
    const auto found = parsed->find(key);
    return found == parsed->end() ? Json() : Json(std::move(*found));
  };
  // A cut-off would do nothing to a model that is greedy by default, so it asks for sampling.
  const bool cuts =
      !take("top_k").is_null() || !take("top_p").is_null() || !take("min_p").is_null();
  if (cuts && take("temperature").is_null() && request.sampling.temperature == 0)
    request.sampling.temperature = 1;
  if (take("logprobs") == false && std::exchange(request.top_logprobs, {}) > 0) {
    return must_be("logprobs", "true for `top_logprobs`");
  }

  if (request.needs_cloud && request.is_private) {
    return must_be("route", "\"local\" or \"auto\" for a private conversation");
  }
  SEDUM_TRY(read_logit_bias(take("logit_bias"), model.spec().vocabulary_size, request));

  Json messages = take("messages");
  remove_private_marks(messages);
  Json prompt = take("prompt");
  if (messages.is_null() == prompt.is_null()) {
    return fail(ErrorKind::kInvalidArgument, "the request needs one of `messages` and `prompt`");
  }
  if (prompt.is_null()) {
    Json variables = take("chat_template_kwargs");
    if (!variables.is_null() && !variables.is_object())
      return must_be("chat_template_kwargs", "an object");
    SEDUM_TRY(read_reasoning_effort(take("reasoning_effort"), variables));
    SEDUM_ASSIGN(const Json tools, check_tools(take("tools")));
    SEDUM_TRY(render_conversation(
        {messages, variables, tools, take("tool_choice"), take("response_format")}, model, context,
        request));
  } else {
    for (const char* key : {"chat_template_kwargs", "reasoning_effort", "tools", "tool_choice"}) {
      if (!take(key).is_null()) return must_be(key, "left out for a raw prompt");
    }
    if (request.may_drop_turns) return must_be("truncation", "left out for a raw prompt");
    SEDUM_TRY(read_raw_prompt(prompt, model, context, request));
  }
  // The session and its snapshots copy the tokens.
  constexpr std::size_t kCopiesOfTokens = 8;
  SEDUM_ASSIGN(request.room,
               Reservation::of(request.text.size() + kCopiesOfTokens * sizeof(Token) *
                                                         std::min(request.tokens.size(), context)));
  return request;
}

}  // namespace sedum
