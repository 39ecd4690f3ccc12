#include "server/completion_request.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "server/request_body.h"
#include "server/request_keys.h"

namespace sedum::server {
namespace {

constexpr std::size_t kMaxChoices = 128;

void check_range(const Json& body, const char* key, int least, int most) {
  const Json& value = field(body, key);
  if (value.is_null() || (value.is_number() && value >= least && value <= most)) return;
  throw ApiError::must_be(key, fmt::format("a number from {} to {}", least, most));
}

// For a feature that only its default can be honoured of.
void take_default(Json& body, const char* key, const Json& only) {
  const Json value = take(body, key);
  if (value.is_null() || value == only) return;
  throw ApiError(400, fmt::format("`{}` is not supported, but for {}", key, dump(only)),
                 "unsupported_value", key);
}

bool is_data_url(const Json& url) {
  constexpr std::string_view kScheme = "data:";
  if (!url.is_string()) return false;
  const std::string_view text = url.get_ref<const std::string&>();
  return std::ranges::equal(text.substr(0, kScheme.size()), kScheme, {},
                            [](unsigned char letter) { return std::tolower(letter); });
}

// The library would also take the handle of an image that another client sent, and a cloud would
// fetch an address.
void read_attachments(const Json& message, std::size_t message_index, CompletionRequest& request) {
  const auto content = message.find("content");
  if (content == message.end() || !content->is_array()) return;
  for (std::size_t index = 0; index < content->size(); ++index) {
    const Json& part = (*content)[index];
    request.has_sound |= part.contains("type") && part["type"] == "input_audio";
    if (!part.contains("type") || part["type"] != "image_url") continue;
    request.has_images = true;
    const Json& image = part.contains("image_url") ? part["image_url"] : part;
    if (is_data_url(image.contains("url") ? image["url"] : image)) continue;
    throw ApiError::must_be(
        fmt::format("messages[{}].content[{}].image_url.url", message_index, index),
        "of the form data:image/png;base64,... since the server fetches no address and opens no "
        "path");
  }
}

void read_messages(const Json& body, CompletionRequest& request) {
  constexpr std::string_view kRoles[] = {"system", "developer", "user", "assistant", "tool"};
  if (!body.contains("messages") || !body["messages"].is_array() || body["messages"].empty()) {
    throw ApiError::must_be("messages", "a list of one or more messages");
  }
  std::size_t index = 0;
  for (const Json& message : body["messages"]) {
    const Json role = message.is_object() ? message.value("role", Json()) : Json();
    if (!role.is_string() || std::ranges::count(kRoles, role.get<std::string>()) == 0) {
      throw ApiError::must_be(fmt::format("messages[{}].role", index),
                              "system, developer, user, assistant or tool");
    }
    read_attachments(message, index++, request);
  }
}

void read_chat(Json& body, CompletionRequest& request) {
  read_messages(body, request);
  check_range(body, "top_logprobs", 0, 20);
  take_default(body, "modalities", Json::array({"text"}));
  const auto older = take_count(body, "max_tokens", 1);
  const auto newer = take_count(body, "max_completion_tokens", 1);
  if (older || newer) body["max_tokens"] = newer ? *newer : *older;
}

void read_text(Json& body, CompletionRequest& request) {
  Json prompt = take(body, "prompt");
  if (prompt.is_array() && !prompt.empty() && !prompt[0].is_number()) {
    request.prompts = std::move(prompt.get_ref<Json::array_t&>());
  } else {
    request.prompts.push_back(std::move(prompt));
  }
  for (const Json& each : request.prompts) {
    if (!each.is_string() && !each.is_array())
      throw ApiError::must_be("prompt", "text or token ids, or a list of either");
  }
  if (const auto most = take_count(body, "max_tokens", 0)) body["max_tokens"] = *most;
  request.echoes = take_flag(body, "echo");
  if (const auto likeliest = take_count(body, "logprobs", 0, 20)) {
    if (request.echoes) throw ApiError::must_be("logprobs", "left out with `echo`");
    body["top_logprobs"] = *likeliest;
  }
}

// Leaves room to append each choice's own keys without moving the text.
void write_shared_text(Json body, CompletionRequest& request) {
  constexpr std::size_t kRoomForKeys = 1024;
  std::size_t longest_prompt = 0;
  for (const Json& prompt : request.prompts)
    longest_prompt = std::max(longest_prompt, dump(prompt).size());
  const std::string text = dump(body);
  body = nullptr;
  request.shared_bytes = text.size() - 1;
  request.text.reserve(text.size() + longest_prompt + kRoomForKeys);
  request.text = text;
}

}  // namespace

std::string choose_route(const std::string& asked, const Options& options) {
  if (!asked.empty() && asked != "local" && asked != "auto" && asked != "cloud")
    throw ApiError::must_be("route", R"("local", "auto" or "cloud")");
  return asked.empty() || options.route == "local" ? options.route : asked;
}

std::string_view CompletionRequest::for_choice(std::size_t index, std::string_view chosen_route) {
  text.resize(shared_bytes);
  if (!prompts.empty()) text.append(R"(,"prompt":)").append(dump(prompts[index / samples]));
  if (seed) text += fmt::format(R"(,"seed":{})", *seed + index % samples);
  if (!adapter.empty()) text.append(R"(,"adapter":)").append(dump(adapter));
  if (!chosen_route.empty()) text += fmt::format(R"(,"route":"{}")", chosen_route);
  return text += '}';
}

CompletionRequest read_request(Endpoint endpoint, Json body, const Sender& sender) {
  respell_keys(body);
  CompletionRequest request{.endpoint = endpoint, .model = take_text(body, "model")};
  request.adapter = take_text(body, "adapter");
  request.keep_alive = take_keep_alive(body);
  request.streams = take_flag(body, "stream");
  if (Json options = take(body, "stream_options"); !options.is_null()) {
    if (!options.is_object()) throw ApiError::must_be("stream_options", "an object");
    request.streams_usage = take_flag(options, "include_usage") && request.streams;
  }
  request.samples = take_count(body, "n", 1, kMaxChoices).value_or(1);
  check_range(body, "temperature", 0, 2);
  check_range(body, "presence_penalty", -2, 2);
  check_range(body, "frequency_penalty", -2, 2);
  take_default(body, "best_of", request.samples);

  endpoint == Endpoint::kChat ? read_chat(body, request) : read_text(body, request);
  request.choices = request.samples * std::max<std::size_t>(request.prompts.size(), 1);
  if (request.choices > kMaxChoices) {
    throw ApiError::must_be("prompt", fmt::format("for at most {} choices in all", kMaxChoices));
  }
  request.route = take_text(body, "route");
  if (const Json seed = take(body, "seed"); !seed.is_null()) {
    if (!seed.is_number_integer()) throw ApiError::must_be("seed", "an integer");
    request.seed = seed.get<std::uint64_t>();
  }
  if (const auto most = body.find("max_tokens"); most != body.end())
    request.max_tokens = most->get<std::size_t>();
  // A response that is sent whole can always be replaced before then.
  if (!request.streams && body["restart"].is_null()) body["restart"] = true;
  request.conversation = take_conversation(body, request.prompts, sender);
  body["prompt_cache_key"] = request.conversation.cache_key;
  request.ignored_keys = drop_foreign_keys(body);
  write_shared_text(std::move(body), request);
  return request;
}

}  // namespace sedum::server
