#include "checkpoint/description.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "backends/cpu/cpu_backend.h"
#include "base/build.h"
#include "checkpoint/calibration_text.h"
#include "checkpoint/gguf_config.h"
#include "checkpoint/gguf_tokenizer.h"
#include "checkpoint/gguf_towers.h"
#include "checkpoint/side_files.h"
#include "checkpoint/unsupported.h"
#include "format/schema.h"
#include "media/tiling.h"
#include "models/families.h"
#include "nn/pooling.h"
#include "nn/vision_config.h"
#include "platform/folder.h"
#include "platform/memory_budget.h"
#include "text/chat_messages.h"
#include "text/chat_template.h"
#include "text/tokenizer_builder.h"

namespace sedum {
namespace {

constexpr std::uint64_t kMaxTokenizerBytes = 256 << 20;
// For opening the tokenizer, rendering the calibration text and encoding it, which reserve their
// own.
constexpr std::size_t kEncodingBytes = 4 << 20;

template <typename T>
Result<T> with_path(const std::string& path, Result<T> result) {
  if (result.ok()) return result;
  return about(path, result.error());
}

Status read_templates(const std::string& source, const Json& tokenizer_config, ModelMetadata& to) {
  const std::string main(kTemplateEntry);
  const Json given = tokenizer_config.value("chat_template", Json());
  if (given.is_string()) to.templates[main] = given;
  for (const Json& named : given.is_array() ? given : Json::array()) {
    if (!named.is_object() || !named.value("name", Json()).is_string() ||
        !named.value("template", Json()).is_string()) {
      return fail(ErrorKind::kCorrupt, "{}: `chat_template` is malformed", source);
    }
    const std::string name = named["name"];
    to.templates[name == "default" ? main : formatted("{}:{}", main, name)] = named["template"];
  }
  return {};
}

// Such as bos_token, given as text or as an object with its `content`.
void read_special_tokens(const Json& source, std::map<std::string, std::string>& tokens) {
  for (const auto& [key, value] : source.items()) {
    const Json text = value.is_object() ? value.value("content", Json()) : value;
    if (key.ends_with("_token") && text.is_string()) tokens[key] = text;
  }
}

bool could_be_token(const Json& id) {
  return id.is_number_unsigned() && std::in_range<Token>(id.get<std::uint64_t>());
}

void add_stop_tokens(const Json& source, std::vector<Token>& tokens) {
  // Iterating over a lone number visits that number.
  for (const Json& id : source.value("eos_token_id", Json())) {
    if (could_be_token(id)) tokens.push_back(id);
  }
}

// A later source replaces an earlier one's lists.
void read_suppressed(const Json& source, Settings& settings) {
  for (const auto& [key, tokens] :
       {std::pair("suppress_tokens", &settings.suppressed),
        std::pair("begin_suppress_tokens", &settings.suppressed_first)}) {
    const Json ids = source.value(key, Json());
    if (!ids.is_array()) continue;
    tokens->clear();
    for (const Json& id : ids) {
      if (could_be_token(id)) tokens->push_back(id);
    }
  }
}

void read_alignment_heads(const Json& generation, Settings& settings) {
  for (const Json& pair : generation.value("alignment_heads", Json())) {
    if (pair.is_array() && pair.size() == 2 && could_be_token(pair[0]) && could_be_token(pair[1]))
      settings.alignment_heads.emplace_back(pair[0], pair[1]);
  }
}

// A model that takes no tokens, such as a CTC one, only decodes, and needs no normaliser.
Result<std::string> tokenizer_tables(const std::string& json, const ModelSpec& model_spec) {
  if (model_spec.takes_tokens()) return build_tokenizer_tables(json);
  SEDUM_ASSIGN(Json parsed, parse_json(json));
  if (parsed.is_object()) parsed.erase("normalizer");
  return build_tokenizer_tables(dump_json(parsed));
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
Result<std::vector<Token>> conversation_tokens(std::span<const std::string_view> turns,
                                               const ModelMetadata& model,
                                               const Tokenizer& tokenizer) {
  constexpr std::size_t kLongestSystemPrompt = 64;
  const auto source = model.templates.find(std::string(kTemplateEntry));
  std::string plain;
  std::vector<Message> messages;
  for (const std::string_view turn : turns) {
    messages.push_back({.role = messages.size() % 2 == 0 ? Role::kUser : Role::kAssistant,
                        .content = Content::of(std::string(turn))});
    plain.append(turn).append("\n\n");
  }
  if (source == model.templates.end()) return tokenizer.encode(plain, {.add_special = true});

  Json variables = Json::object();
  for (const auto& [key, value] : model.settings.template_variables) variables[key] = value;
  SEDUM_ASSIGN(const ChatTemplate chat, ChatTemplate::compile(source->second));
  // A template that is made for one task, such as translating, may refuse an ordinary chat.
  const auto rendered = [&]() -> Result<std::vector<Token>> {
    const Result<Prompt> prompt =
        chat.render({.messages = messages, .variables = &variables}, tokenizer);
    // Running out of memory must not select the plain text, or the file would depend on the
    // ceiling.
    if (!prompt.ok() && prompt.error().kind == ErrorKind::kOutOfMemory) return prompt.error();
    return prompt.ok() ? tokenizer.encode(*prompt) : std::vector<Token>();
  };
  SEDUM_ASSIGN(std::vector<Token> tokens, rendered());
  if (tokens.empty()) return tokenizer.encode(plain, {.add_special = true});

  // Some templates add a system prompt of their own that would crowd the text out.
  messages.insert(messages.begin(), {.role = Role::kSystem, .content = Content::of("Be helpful.")});
  SEDUM_ASSIGN(std::vector<Token> brief, rendered());
  return !brief.empty() && brief.size() + kLongestSystemPrompt < tokens.size() ? brief : tokens;
}

// Each turn whole, each of its sentences alone, and the last word of each, as a query might be.
std::vector<std::string_view> embedding_calibration_texts() {
  std::vector<std::string_view> texts;
  for (const std::string_view turn : calibration_turns()) {
    texts.push_back(turn);
    for (std::size_t start = 0, end = 0; start < turn.size(); start = end + 1) {
      end = std::min(turn.find_first_of(".?\n", start), turn.size());
      if (end <= start + 8) continue;
      const std::string_view sentence = turn.substr(start, end - start);
      texts.push_back(turn.substr(start, end + 1 - start));
      texts.push_back(sentence.substr(sentence.rfind(' ') + 1));
    }
  }
  return texts;
}

Status pack_calibration_texts(const Tokenizer& tokenizer, ModelMetadata& model) {
  std::vector<Token>& tokens = model.calibration_tokens;
  for (const std::string_view text : embedding_calibration_texts()) {
    SEDUM_ASSIGN(std::vector<Token> own, tokenizer.encode(text, {.add_special = true}));
    own.resize(std::min(own.size(), model.spec.context_length));
    if (!own.empty())
      model.calibration_texts.push_back({tokens.size(), tokens.size() + own.size()});
    tokens.insert(tokens.end(), own.begin(), own.end());
  }
  return {};
}

std::size_t settings_bytes(const std::string& folder, std::initializer_list<const char*> names) {
  std::size_t bytes = 0;
  for (const char* name : names) bytes += json_file_bytes(formatted("{}/{}", folder, name));
  return bytes;
}

std::size_t text_settings_memory(const std::string& folder) {
  return kMemoryPerJsonByte *
         settings_bytes(folder,
                        {"tokenizer_config.json", "chat_template.json", "chat_template.jinja",
                         "special_tokens_map.json", "generation_config.json"});
}

Result<TokenizerSize> survey_file(const std::string& path) {
  SEDUM_ASSIGN(const File file, File::open(path));
  TokenizerSurvey survey;
  std::vector<std::uint8_t> piece(1 << 16);
  for (std::uint64_t offset = 0; offset <= kMaxTokenizerBytes;) {
    const std::ptrdiff_t count = file.read_at(offset, piece);
    if (count < 0) return system_error("read", path);
    if (count == 0) break;
    survey.add(text_of(Bytes(piece).first(count)));
    offset += count;
  }
  return survey.size();
}

// The text of config.json, with what the files beside it add.
Result<std::string> whole_config(const std::string& folder, std::string_view prompts,
                                 const Safetensors* weights) {
  const std::string path = folder + "/config.json";
  SEDUM_ASSIGN(std::string text, read_file(path, kMaxSettingsBytes));
  Result<Json> config = parse_json(text);
  if (!config.ok() || !config->is_object()) return text;  // Building the graph says what is wrong.
  if constexpr (kHasEmbeddings) {
    SEDUM_ASSIGN(Json pipeline, read_pipeline(folder));
    if (!prompts.empty()) pipeline["prompts"] = parse_trusted_json(prompts);
    if (!pipeline.is_null()) (*config)[kPipelineKey] = std::move(pipeline);
  }
  const auto lacks = [&](const char* tower) {
    return weights != nullptr && !weights->has_any_under(tower);
  };
  config->erase(kHasDraftHeadKey);
  if (!lacks(kDraftHeadPrefix)) (*config)[kHasDraftHeadKey] = true;
  if (lacks("audio_tower.")) config->erase("audio_config");
  if (kHasImages && config->contains("vision_config") && !lacks("vision_tower.")) {
    SEDUM_ASSIGN((*config)[kProcessorKey], read_processor(folder));
    (*config)[kHasTowersKey] = true;
  }
  return dump_json(*config);
}

Status read_config(const std::string& source, const std::string& text, ModelMetadata& model) {
  SEDUM_ASSIGN(model.spec, with_path(source, build_model_spec(text)));
  SEDUM_TRY(with_path(source, check_cpu_support(model.spec)));
  SEDUM_ASSIGN(const Json config, parse_json(text));
  model.config = dump_json(config);
  add_stop_tokens(config, model.settings.stop_tokens);
  if (model.spec.audio) read_suppressed(config, model.settings);
  if (const Json part = config.value("text_config", Json()); part.is_object()) {
    add_stop_tokens(part, model.settings.stop_tokens);
  }
  return {};
}

void find_reasoning_marks(const Tokenizer& tokenizer, ModelMetadata& model) {
  const auto is_in_template = [&](std::string_view mark) {
    return std::ranges::any_of(model.templates, [&](const auto& named) {
      return named.second.find(mark) != std::string::npos;
    });
  };
  if (tokenizer.find("<channel|>")) {
    model.settings.reasoning_open = "<|channel>thought";
    model.settings.reasoning_close = "<channel|>";
  } else if (is_in_template("[/THINK]")) {
    model.settings.reasoning_open = "[THINK]";
    model.settings.reasoning_close = "[/THINK]";
  } else if (tokenizer.find("</think>") || is_in_template("</think>")) {
    model.settings.reasoning_open = "<think>";
    model.settings.reasoning_close = "</think>";
  }
}

// What opening the model would refuse is refused before its weights are fetched.
Status check_processor(const ModelMetadata& model, const Tokenizer& tokenizer) {
  SEDUM_ASSIGN(const Json config, parse_json(model.config));
  SEDUM_ASSIGN(const Tiling tiling,
               Tiling::read(model.spec.family, config[kProcessorKey], *model.spec.vision));
  SEDUM_TRY(tiling.image_token_in(tokenizer));
  return {};
}

// The steps that need a working tokenizer.
Status finish(const std::string& source, std::map<std::string, std::string> variables,
              ModelMetadata& model) {
  SEDUM_ASSIGN(const Tokenizer tokenizer, Tokenizer::open(bytes_of(model.tokenizer_tables)));
  model.settings.template_variables.assign(variables.begin(), variables.end());
  std::vector<Token>& stops = model.settings.stop_tokens;
  if (const auto eos = tokenizer.find(variables["eos_token"])) stops.push_back(*eos);
  std::ranges::sort(stops);
  stops.erase(std::unique(stops.begin(), stops.end()), stops.end());
  find_reasoning_marks(tokenizer, model);
  if (!model.spec.takes_tokens()) return {};
  if (kHasImages && model.spec.vision)
    SEDUM_TRY(with_path(source, check_processor(model, tokenizer)));

  if (kHasEmbeddings && model.spec.embedding) {
    SEDUM_TRY(with_path(source, pack_calibration_texts(tokenizer, model)));
  } else {
    SEDUM_ASSIGN(model.calibration_tokens,
                 with_path(source, conversation_tokens(calibration_turns(), model, tokenizer)));
    SEDUM_ASSIGN(model.evaluation_tokens,
                 with_path(source, conversation_tokens(evaluation_turns(), model, tokenizer)));
  }
  const auto beyond = [&](Token token) {
    return std::cmp_greater_equal(token, model.spec.vocabulary_size);
  };
  if (std::ranges::any_of(model.calibration_tokens, beyond) ||
      std::ranges::any_of(model.evaluation_tokens, beyond)) {
    return fail(ErrorKind::kCorrupt,
                "the tokenizer of {} has {} tokens, but the model knows only {}", source,
                tokenizer.size(), model.spec.vocabulary_size);
  }
  return {};
}

}  // namespace

std::size_t most_calibration_tokens() {
  constexpr std::size_t kMostSpecialTokens = 4;
  std::size_t count = 0;
  for (const std::string_view text : embedding_calibration_texts())
    count += text.size() + kMostSpecialTokens;
  return count;
}

Result<ModelMetadata> read_architecture(const std::string& folder, std::string_view prompts,
                                        const Safetensors* weights) {
  SEDUM_ASSIGN(const Reservation room,
               reserve_for_json(settings_bytes(
                   folder, {"config.json", "modules.json", "sentence_bert_config.json",
                            "config_sentence_transformers.json", "preprocessor_config.json",
                            "processor_config.json"})));
  SEDUM_TRY(with_path(folder, check_checkpoint_kind(folder)));
  if (const Result<std::vector<std::string>> names = list_folder(folder); names.ok())
    SEDUM_TRY(with_path(folder, check_published_format(*names)));
  ModelMetadata model;
  const std::string config_path = folder + "/config.json";
  SEDUM_ASSIGN(const std::string config, whole_config(folder, prompts, weights));
  SEDUM_TRY(read_config(config_path, config, model));
  if (MemoryBudget::shared().ceiling() == 0) return model;

  SEDUM_ASSIGN(const TokenizerSize size, survey_file(folder + "/tokenizer.json"));
  const std::uint64_t rewriting =
      model.spec.takes_tokens() ? 0 : kMemoryPerJsonByte * std::uint64_t{size.text_bytes};
  model.table_bytes = size.table_bytes();
  model.reading_bytes = std::max(saturated_size(size.building_bytes() + rewriting),
                                 model.table_bytes + text_settings_memory(folder) + kEncodingBytes);
  return model;
}

Status read_tokenizer_and_settings(const std::string& folder, ModelMetadata& model) {
  SEDUM_ASSIGN(Reservation room, Reservation::of(model.reading_bytes));
  {
    const std::string path = folder + "/tokenizer.json";
    SEDUM_ASSIGN(const std::string json, read_file(path, kMaxTokenizerBytes));
    SEDUM_ASSIGN(model.tokenizer_tables, with_path(path, tokenizer_tables(json, model.spec)));
  }
  room.shrink_to(model.table_bytes + text_settings_memory(folder));

  const std::string settings_path = folder + "/tokenizer_config.json";
  SEDUM_ASSIGN(const Json tokenizer_config, read_object(settings_path));
  SEDUM_TRY(read_templates(settings_path, tokenizer_config, model));
  const std::string processor_template = folder + "/chat_template.json";
  SEDUM_ASSIGN(const Json processor_chat, read_object(processor_template));
  SEDUM_TRY(read_templates(processor_template, processor_chat, model));
  const Result<std::string> file = read_file(folder + "/chat_template.jinja", kMaxSettingsBytes);
  if (file.ok()) model.templates[std::string(kTemplateEntry)] = *file;
  if (!file.ok() && file.error().kind != ErrorKind::kNotFound) return file.error();
  if (model.spec.embedding) model.templates.clear();

  SEDUM_ASSIGN(const Json special_tokens, read_object(folder + "/special_tokens_map.json"));
  std::map<std::string, std::string> variables;
  read_special_tokens(special_tokens, variables);
  read_special_tokens(tokenizer_config, variables);

  const std::string generation_path = folder + "/generation_config.json";
  SEDUM_ASSIGN(const Json generation, read_object(generation_path));
  SEDUM_TRY(with_path(generation_path, read_sampling(generation, model.settings.sampling)));
  add_stop_tokens(generation, model.settings.stop_tokens);
  if (model.spec.audio) {
    read_suppressed(generation, model.settings);
    read_alignment_heads(generation, model.settings);
  }
  return finish(folder, std::move(variables), model);
}

Result<ModelMetadata> read_architecture(const GgufFile& file, const GgufFile* towers) {
  ModelMetadata model;
  const std::string& path = file.path();
  SEDUM_TRY(with_path(path, check_gguf_kind(file.metadata())));
  SEDUM_ASSIGN(Json config, with_path(path, gguf_config(file)));
  if (kHasImages && towers != nullptr) {
    SEDUM_ASSIGN(config, with_path(towers->path(), config_with_towers(std::move(config), *towers)));
  }
  SEDUM_TRY(read_config(path, dump_json(config), model));
  const GgufTokenizerSize size = gguf_tokenizer_size(file);
  model.table_bytes = size.translated.table_bytes();
  model.reading_bytes =
      std::max({size.translating_bytes, saturated_size(size.translated.building_bytes()),
                model.table_bytes + kEncodingBytes});
  return model;
}

Status read_tokenizer_and_settings(const GgufFile& file, ModelMetadata& model) {
  const std::string& path = file.path();
  SEDUM_ASSIGN(Reservation room, Reservation::of(model.reading_bytes));
  Json chat;
  {
    std::string json;
    {
      Json metadata = file.whole_metadata();
      // Gemma 3's vocabulary in GGUF may end just before the token that stands for a picture.
      if (model.spec.family == "gemma3") add_control_token(metadata, "<image_soft_token>");
      SEDUM_ASSIGN(json, with_path(path, gguf_tokenizer(metadata)));
      chat = gguf_chat_settings(metadata);
    }
    if (MemoryBudget::shared().ceiling() != 0) {
      TokenizerSurvey survey;
      survey.add(json);
      room.shrink_to(json.size());
      SEDUM_TRY(room.grow_to(survey.size().building_bytes()));
    }
    SEDUM_ASSIGN(model.tokenizer_tables, with_path(path, build_tokenizer_tables(json)));
  }
  room.shrink_to(model.table_bytes);

  SEDUM_TRY(read_templates(path, chat, model));
  SEDUM_TRY(with_path(path, read_sampling(chat, model.settings.sampling)));
  add_stop_tokens(chat, model.settings.stop_tokens);
  std::map<std::string, std::string> variables;
  read_special_tokens(chat, variables);
  return finish(path, std::move(variables), model);
}

}  // namespace sedum
