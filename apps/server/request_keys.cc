#include "server/request_keys.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <numeric>

#include "server/request_body.h"

namespace sedum::server {
namespace {

constexpr std::string_view kLibraryKeys[] = {"chat_template_kwargs",
                                             "continue_final_message",
                                             "frequency_penalty",
                                             "ignore_eos",
                                             "logit_bias",
                                             "logprobs",
                                             "max_tokens",
                                             "messages",
                                             "min_p",
                                             "parallel_tool_calls",
                                             "presence_penalty",
                                             "private",
                                             "prompt",
                                             "prompt_cache_key",
                                             "reasoning_effort",
                                             "repetition_penalty",
                                             "response_format",
                                             "restart",
                                             "route",
                                             "show_sent",
                                             "speculate",
                                             "stop",
                                             "temperature",
                                             "tool_choice",
                                             "tools",
                                             "top_k",
                                             "top_logprobs",
                                             "top_p",
                                             "truncation"};
constexpr std::string_view kHints[] = {"cache_control",
                                       "cache_prompt",
                                       "client_metadata",
                                       "context_management",
                                       "metadata",
                                       "prediction",
                                       "prompt_cache_options",
                                       "prompt_cache_retention",
                                       "service_tier",
                                       "store",
                                       "verbosity"};

// Ignoring a slip in one of these would leak a conversation, or plainly change its answer.
constexpr std::string_view kGuardedKeys[] = {"private",     "route",      "response_format",
                                             "temperature", "max_tokens", "tool_choice"};

constexpr std::pair<const char*, const char*> kSpellings[] = {
    {"max_new_tokens", "max_tokens"}, {"max_output_tokens", "max_tokens"},
    {"n_predict", "max_tokens"},      {"num_predict", "max_tokens"},
    {"random_seed", "seed"},          {"repeat_penalty", "repetition_penalty"},
    {"stop_sequences", "stop"}};

// Levenshtein's.
std::size_t edit_distance(std::string_view first, std::string_view second) {
  std::vector<std::size_t> row(second.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (const char letter : first) {
    std::size_t diagonal = row[0]++;
    for (std::size_t column = 1; column < row.size(); ++column) {
      const std::size_t replaced = diagonal + (letter == second[column - 1] ? 0 : 1);
      diagonal =
          std::exchange(row[column], std::min({replaced, row[column] + 1, row[column - 1] + 1}));
    }
  }
  return row.back();
}

void refuse_slip(const std::string& key) {
  std::string lower = key.substr(0, 60);
  for (char& letter : lower)
    letter = static_cast<char>(std::tolower(static_cast<unsigned char>(letter)));
  for (const std::string_view meant : kGuardedKeys) {
    const std::size_t most = meant.size() > 5 ? 2 : 1;
    const bool holds_it = meant == "private" && lower.find(meant) != std::string::npos;
    if (!holds_it && edit_distance(lower, meant) > most) continue;
    throw ApiError(400, fmt::format("the key `{:.60}` is unknown; did you mean `{}`?", key, meant),
                   "unknown_parameter", key.substr(0, 60));
  }
}

// Some clients hold every number as a float, and a negative count means that there is no limit.
void respell_counts(Json& body) {
  constexpr double kLargestExact = 0x1p53;
  for (const char* key :
       {"max_tokens", "max_completion_tokens", "top_k", "n", "seed", "top_logprobs"}) {
    const auto value = body.find(key);
    if (value == body.end() || !value->is_number_float()) continue;
    const auto number = value->get<double>();
    if (number != std::floor(number) || std::abs(number) > kLargestExact) continue;
    *value = number < 0 ? Json(static_cast<std::int64_t>(number))
                        : Json(static_cast<std::uint64_t>(number));
  }
  for (const char* key : {"max_tokens", "max_completion_tokens"}) {
    if (field(body, key) == -1 || field(body, key) == -2) body[key] = nullptr;
  }
  if (field(body, "top_k") == -1) body["top_k"] = 0U;
}

void respell_stop(Json& body) {
  const auto stop = body.find("stop");
  if (stop == body.end()) return;
  if (stop->is_array()) std::erase(stop->get_ref<Json::array_t&>(), Json(""));
  if (is_blank(*stop)) *stop = nullptr;
}

void respell_reasoning(Json& body) {
  for (const char* key : {"reasoning_effort", "think", "enable_thinking"})
    set_reasoning(body, take(body, key));
  const Json reasoning = take(body, "reasoning");
  set_reasoning(body, reasoning.is_object() ? field(reasoning, "enabled") : reasoning);
  set_reasoning(body, field(reasoning, "effort"));
  if (const Json type = field(take(body, "thinking"), "type"); type.is_string())
    set_reasoning(body, type != "disabled");
}

// vLLM's and llama.cpp's.
void respell_format(Json& body) {
  Json outputs = take(body, "structured_outputs");
  const Json& format = field(body, "response_format");
  Json inner_schema = field(format, "type") == "json_object" ? field(format, "schema") : Json();
  for (Json schema : {take(body, "guided_json"), take(body, "json_schema"), take(outputs, "json"),
                      std::move(inner_schema)}) {
    if (!schema.is_null()) body["response_format"] = schema_format(std::move(schema));
  }
  for (const Json& regex : {take(body, "guided_regex"), take(outputs, "regex")}) {
    if (!regex.is_null()) body["response_format"] = {{"type", "regex"}, {"regex", regex}};
  }
  if (!outputs.empty()) body["structured_outputs"] = std::move(outputs);
}

// Some frameworks can add to a request only through its `metadata`, where OpenAI takes only
// strings.
void respell_private(Json& body) {
  const Json& mark = field(field(body, "metadata"), "private");
  if (mark.is_null() || mark == false || mark == "false") return;
  if (mark != true && mark != "true") throw ApiError::must_be("metadata.private", "true or false");
  body["private"] = true;
}

}  // namespace

void rename_key(Json& body, const char* from, const char* to) {
  Json value = take(body, from);
  if (!value.is_null() && field(body, to).is_null()) body[to] = std::move(value);
}

void refuse_keys(Json& body, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    const Json value = take(body, key);
    if (is_blank(value) || value == false || value == 0) continue;
    throw ApiError(400, fmt::format("`{}` is not supported; leave it out", key),
                   "unsupported_parameter", key);
  }
}

void refuse_choices_and_restarts(Json& body) {
  if (field(body, "n") == 1) take(body, "n");
  refuse_keys(body, {"n", "restart"});
}

void set_reasoning(Json& body, const Json& wanted) {
  if (wanted.is_null() || wanted == "default") return;
  if (!wanted.is_boolean()) {
    body["reasoning_effort"] = wanted == "max" ? Json("xhigh") : wanted;
    return;
  }
  // A raw prompt has no template, and so no reasoning to turn off.
  if (!body.contains("messages")) return;
  Json& variables = body["chat_template_kwargs"];
  if (variables.is_null() || variables.is_object())
    variables.emplace("enable_thinking", wanted == true);
}

Json schema_format(Json schema) {
  return {{"type", "json_schema"},
          {"json_schema", {{"name", "answer"}, {"schema", std::move(schema)}}}};
}

void rename_keys(Json& body) {
  for (const auto& [theirs, ours] : kSpellings) rename_key(body, theirs, ours);
}

void respell_keys(Json& body) {
  rename_keys(body);
  respell_counts(body);
  respell_private(body);
  if (take(body, "add_generation_prompt") == true) body.emplace("continue_final_message", false);
  respell_stop(body);
  respell_reasoning(body);
  respell_format(body);
  refuse_keys(body, {"allowed_token_ids", "audio", "bad_words", "chat_template", "data_sources",
                     "documents", "grammar", "guided_choice", "guided_grammar", "lora",
                     "min_tokens", "mirostat", "moderation", "plugins", "stop_token_ids",
                     "structured_outputs", "suffix", "use_beam_search", "web_search_options"});
}

std::vector<std::string> drop_foreign_keys(Json& body) {
  constexpr std::size_t kMostNamed = 16;
  constexpr std::size_t kMostNameBytes = 60;
  std::vector<std::string> ignored;
  Json kept = Json::object();
  for (const auto& [key, value] : body.items()) {
    if (value.is_null() || std::ranges::count(kHints, key) > 0) continue;
    if (std::ranges::count(kLibraryKeys, key) > 0) {
      kept[key] = std::move(value);
      continue;
    }
    refuse_slip(key);
    if (ignored.size() < kMostNamed) ignored.push_back(key.substr(0, kMostNameBytes));
  }
  body = std::move(kept);
  return ignored;
}

// A duration is Go's: numbers with units, as in "1h30m".
std::optional<double> take_keep_alive(Json& body) {
  constexpr std::pair<std::string_view, double> kUnits[] = {
      {"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3},
      {"s", 1},     {"m", 60},    {"h", 3600},  {"", 1}};
  const Json value = take(body, "keep_alive");
  if (is_blank(value)) return std::nullopt;
  const std::string text = value.is_string() ? value.get<std::string>() : dump(value);
  double seconds = 0;
  for (const char* rest = text.c_str(); *rest != '\0';) {
    char* end = nullptr;
    const double number = std::strtod(rest, &end);
    if (end == rest || std::isnan(number))
      throw ApiError::must_be("keep_alive", R"(a number of seconds, or a duration such as "5m")");
    const auto* unit = std::ranges::find_if(
        kUnits, [&](const auto& each) { return std::string_view(end).starts_with(each.first); });
    seconds += number * unit->second;
    rest = end + unit->first.size();
  }
  return text.starts_with('-') ? std::numeric_limits<double>::infinity() : seconds;
}

}  // namespace sedum::server
