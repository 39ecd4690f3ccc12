#include "convert/description.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "backends/cpu/cpu_backend.h"
#include "convert/calibration_text.h"
#include "format/schema.h"
#include "models/families.h"
#include "platform/file.h"
#include "text/chat_template.h"
#include "text/tokenizer_builder.h"

namespace sedum {
namespace {

constexpr std::uint64_t kMaxSettingsBytes = 16 << 20;
constexpr std::uint64_t kMaxTokenizerBytes = 256 << 20;

template <typename T>
Result<T> said_of(const std::string& path, Result<T> result) {
  if (result.ok()) return result;
  return about(path, result.error());
}

// A file that is absent reads as an empty object.
Result<Json> read_object(const std::string& path) {
  const Result<std::string> text = read_file(path, kMaxSettingsBytes);
  if (!text.ok() && text.error().kind == ErrorKind::kNotFound) return Json::object();
  SEDUM_TRY(text);
  Result<Json> json = parse_json(*text);
  if (json.ok() && json->is_object()) return json;
  return fail(ErrorKind::kCorrupt, "{}: {}", path,
              json.ok() ? "not an object" : json.error().message);
}

Status read_templates(const std::string& folder, const Json& tokenizer_config, Description& to) {
  const std::string main(kTemplateEntry);
  const Json given = tokenizer_config.value("chat_template", Json());
  if (given.is_string()) to.templates[main] = given;
  for (const Json& named : given.is_array() ? given : Json::array()) {
    if (!named.is_object() || !named.value("name", Json()).is_string() ||
        !named.value("template", Json()).is_string()) {
      return fail(ErrorKind::kCorrupt, "{}/tokenizer_config.json: `chat_template` is malformed",
                  folder);
    }
    const std::string name = named["name"];
    to.templates[name == "default" ? main : formatted("{}:{}", main, name)] = named["template"];
  }
  const Result<std::string> file = read_file(folder + "/chat_template.jinja", kMaxSettingsBytes);
  if (file.ok()) to.templates[main] = *file;
  if (!file.ok() && file.error().kind != ErrorKind::kNotFound) return file.error();
  return {};
}

// Such as bos_token, given as text or as an object with its `content`.
void read_special_tokens(const Json& source, std::map<std::string, std::string>& tokens) {
  for (const auto& [key, value] : source.items()) {
    const Json text = value.is_object() ? value.value("content", Json()) : value;
    if (key.ends_with("_token") && text.is_string()) tokens[key] = text;
  }
}

void add_stop_tokens(const Json& source, std::vector<Token>& tokens) {
  // Iterating over a lone number visits that number.
  for (const Json& id : source.value("eos_token_id", Json())) {
    if (id.is_number_unsigned()) tokens.push_back(id);
  }
}

// Only what the checkpoint states. It samples only if it says `do_sample`, as in Transformers.
Status read_sampling(const Json& generation, Sampling& sampling) {
  const bool samples = generation.value("do_sample", Json()) == true;
  if (samples) sampling.temperature = 1;
  for (const auto& [key, value] : generation.items()) {
    const bool unset = value.is_null() || (key == "top_k" && value == -1);
    if (!unset && (samples || key != "temperature")) SEDUM_TRY(sampling.set(key, value));
  }
  return {};
}

// The text goes through the chat template, so that the markup of real prompts is measured too.
Result<std::vector<Token>> calibration_tokens(const Description& model,
                                              const Tokenizer& tokenizer) {
  const auto source = model.templates.find(std::string(kTemplateEntry));
  std::string plain;
  Json messages = Json::array();
  for (const std::string_view turn : calibration_turns()) {
    messages.push_back(
        {{"role", messages.size() % 2 == 0 ? "user" : "assistant"}, {"content", turn}});
    plain.append(turn).append("\n\n");
  }
  if (source == model.templates.end()) return tokenizer.encode(plain, {.add_special = true});

  Json variables = Json::object();
  for (const auto& [key, value] : model.settings.template_variables) variables[key] = value;
  SEDUM_ASSIGN(const ChatTemplate chat, ChatTemplate::compile(source->second));
  SEDUM_ASSIGN(const Prompt prompt,
               chat.render({.messages = messages, .variables = &variables}, tokenizer));
  return tokenizer.encode(prompt);
}

}  // namespace

Result<Description> read_description(const std::string& folder) {
  Description model;
  const std::string config_path = folder + "/config.json";
  SEDUM_ASSIGN(model.config, read_file(config_path, kMaxSettingsBytes));
  SEDUM_ASSIGN(model.graph, said_of(config_path, build_graph(model.config)));
  SEDUM_TRY(said_of(config_path, check_cpu_support(model.graph)));
  SEDUM_ASSIGN(const Json config, parse_json(model.config));
  model.config = dump_json(config);

  const std::string tokenizer_path = folder + "/tokenizer.json";
  SEDUM_ASSIGN(const std::string tokenizer_json, read_file(tokenizer_path, kMaxTokenizerBytes));
  SEDUM_ASSIGN(model.tokenizer_tables,
               said_of(tokenizer_path, build_tokenizer_tables(tokenizer_json)));
  SEDUM_ASSIGN(const Tokenizer tokenizer, Tokenizer::open(bytes_of(model.tokenizer_tables)));

  SEDUM_ASSIGN(const Json tokenizer_config, read_object(folder + "/tokenizer_config.json"));
  SEDUM_ASSIGN(const Json special_tokens, read_object(folder + "/special_tokens_map.json"));
  SEDUM_TRY(read_templates(folder, tokenizer_config, model));
  std::map<std::string, std::string> variables;
  read_special_tokens(special_tokens, variables);
  read_special_tokens(tokenizer_config, variables);
  Settings& settings = model.settings;
  settings.template_variables.assign(variables.begin(), variables.end());

  const std::string generation_path = folder + "/generation_config.json";
  SEDUM_ASSIGN(const Json generation, read_object(generation_path));
  SEDUM_TRY(said_of(generation_path, read_sampling(generation, settings.sampling)));
  std::vector<Token>& stops = settings.stop_tokens;
  add_stop_tokens(generation, stops);
  add_stop_tokens(config, stops);
  if (const auto eos = tokenizer.find(variables["eos_token"])) stops.push_back(*eos);
  std::ranges::sort(stops);
  stops.erase(std::unique(stops.begin(), stops.end()), stops.end());

  const auto closes_thought = [](const auto& named) {
    return named.second.find("</think>") != std::string::npos;
  };
  if (tokenizer.find("</think>") || std::ranges::any_of(model.templates, closes_thought)) {
    settings.reasoning_open = "<think>";
    settings.reasoning_close = "</think>";
  }

  SEDUM_ASSIGN(model.calibration_tokens, said_of(folder, calibration_tokens(model, tokenizer)));
  const auto beyond = [&](Token token) {
    return std::cmp_greater_equal(token, model.graph.vocabulary_size());
  };
  if (std::ranges::any_of(model.calibration_tokens, beyond)) {
    return fail(ErrorKind::kCorrupt, "{} has {} tokens, but the model knows only {}",
                tokenizer_path, tokenizer.size(), model.graph.vocabulary_size());
  }
  return model;
}

}  // namespace sedum
