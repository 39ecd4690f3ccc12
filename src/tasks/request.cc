#include "tasks/request.h"

#include <nlohmann/json.hpp>
#include <random>

#include "tasks/conversation.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxRequestBytes = 64 << 20;
constexpr std::size_t kMaxStopStrings = 256;
constexpr std::size_t kMaxTopLogprobs = 64;

Error must_be(std::string_view key, std::string_view wanted) {
  return fail(ErrorKind::kInvalidArgument, "`{}` must be {}", key, wanted);
}

Status read_stop(const Json& value, Request& request) {
  // Iterating over a lone string visits that string.
  for (const Json& stop : value) {
    if (value.is_object() || !stop.is_string() || stop.get_ref<const std::string&>().empty() ||
        request.stop.size() == kMaxStopStrings) {
      return must_be("stop",
                     formatted("a string or up to {} strings, none empty", kMaxStopStrings));
    }
    request.stop.push_back(stop);
  }
  return {};
}

Status read_option(const std::string& key, const Json& value, Request& request) {
  SEDUM_ASSIGN(const bool is_sampling, request.sampling.set(key, value));
  if (is_sampling || key == "messages" || key == "prompt" || key == "chat_template_kwargs")
    return {};
  if (key == "stop") return read_stop(value, request);

  if (key == "max_tokens") {
    if (!value.is_number_unsigned()) return must_be(key, "a whole number");
    request.max_tokens = value;
  } else if (key == "seed") {
    if (!value.is_number_integer()) return must_be(key, "an integer");
    request.seed = value;
  } else if (key == "ignore_eos" || key == "speculate") {
    if (!value.is_boolean()) return must_be(key, "true or false");
    (key == "speculate" ? request.speculate : request.ignore_eos) = value;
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

}  // namespace

Result<Request> parse_request(std::string_view json, const Model& model, std::size_t context) {
  if (json.size() > kMaxRequestBytes) {
    return fail(ErrorKind::kInvalidArgument, "the request has {} bytes; the limit is {}",
                json.size(), kMaxRequestBytes);
  }
  Result<Json> parsed = parse_json(json);
  if (!parsed.ok()) return about("the request", parsed.error());
  if (!parsed->is_object())
    return fail(ErrorKind::kInvalidArgument, "the request must be a JSON object");

  Request request{.sampling = model.settings().sampling, .seed = std::random_device()()};
  for (const auto& [key, value] : parsed->items()) {
    if (!value.is_null()) SEDUM_TRY(read_option(key, value, request));
  }
  const auto take = [&](const char* key) { return Json(std::move((*parsed)[key])); };
  // A cut-off would do nothing to a model that is greedy by default, so it asks for sampling.
  const bool cuts =
      !take("top_k").is_null() || !take("top_p").is_null() || !take("min_p").is_null();
  if (cuts && take("temperature").is_null() && request.sampling.temperature == 0)
    request.sampling.temperature = 1;
  if (take("logprobs") == false && request.top_logprobs) {
    return must_be("logprobs", "true for `top_logprobs`");
  }

  const Json messages = take("messages");
  const Json prompt = take("prompt");
  const Json extras = take("chat_template_kwargs");
  if (messages.is_null() == prompt.is_null()) {
    return fail(ErrorKind::kInvalidArgument, "the request needs one of `messages` and `prompt`");
  }
  if (prompt.is_null()) {
    if (!extras.is_null() && !extras.is_object())
      return must_be("chat_template_kwargs", "an object");
    SEDUM_TRY(render_conversation(messages, extras, model, context, request));
  } else {
    if (!prompt.is_string()) return must_be("prompt", "a string");
    if (!extras.is_null()) return must_be("chat_template_kwargs", "left out for a raw prompt");
    if (request.may_drop_turns) return must_be("truncation", "left out for a raw prompt");
    request.text = prompt;
    SEDUM_ASSIGN(request.tokens, model.tokenizer().encode(request.text, {.add_special = true}));
    if (!request.tokens.empty()) request.landmarks = {request.tokens.size() - 1};
  }
  return request;
}

}  // namespace sedum
