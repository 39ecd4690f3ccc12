#include "checkpoint/side_files.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/ascii.h"
#include "platform/folder.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxModules = 16;

// Null if the file is absent.
Result<Json> read_json(const std::string& path) {
  const Result<std::string> text = read_file(path, kMaxSettingsBytes);
  if (!text.ok() && text.error().kind == ErrorKind::kNotFound) return Json();
  SEDUM_TRY(text);
  Result<Json> json = parse_json(*text);
  if (json.ok()) return json;
  return fail(ErrorKind::kCorrupt, "{}: {}", path, json.error().message);
}

std::string text_in(const Json& object, const char* key) {
  return object.contains(key) && object[key].is_string() ? object[key].get<std::string>() : "";
}

void take_keys(const Json& from, std::initializer_list<const char*> keys, Json& to) {
  for (const char* key : keys) {
    if (from.contains(key) && !from[key].is_null()) to[key] = from[key];
  }
}

// Older files have a flag for each mode.
Status read_pooling(const std::string& path, Json& pipeline) {
  constexpr std::pair<const char*, const char*> kFlags[] = {
      {"pooling_mode_cls_token", "cls"},
      {"pooling_mode_max_tokens", "max"},
      {"pooling_mode_mean_tokens", "mean"},
      {"pooling_mode_mean_sqrt_len_tokens", "mean_sqrt_len_tokens"},
      {"pooling_mode_weightedmean_tokens", "weightedmean"},
      {"pooling_mode_lasttoken", "lasttoken"}};
  SEDUM_ASSIGN(const Json pooling, read_object(path));
  Json modes = Json::array();
  for (const Json& mode : pooling.value("pooling_mode", Json())) modes.push_back(mode);
  const bool is_older = modes.empty();
  for (const auto& [flag, mode] : kFlags) {
    if (is_older && pooling.value(flag, Json()) == true) modes.push_back(mode);
  }
  if (modes.size() != 1) {
    return fail(ErrorKind::kUnsupported, "{} must name one kind of pooling, and names {}", path,
                modes.size());
  }
  pipeline["pooling_mode"] = modes[0];
  take_keys(pooling, {"include_prompt"}, pipeline);
  return {};
}

}  // namespace

std::size_t json_file_bytes(const std::string& path) {
  return std::min(path_status(path).size, kMaxSettingsBytes);
}

Result<Reservation> reserve_for_json(std::size_t text_bytes) {
  constexpr std::size_t kUsualBytes = 1 << 18;
  if (text_bytes <= kUsualBytes) return Reservation();
  return Reservation::of(kMemoryPerJsonByte * text_bytes);
}

Result<Json> read_object(const std::string& path) {
  SEDUM_ASSIGN(Json json, read_json(path));
  if (json.is_null()) return Json::object();
  if (json.is_object()) return json;
  return fail(ErrorKind::kCorrupt, "{}: not an object", path);
}

Result<std::vector<Module>> read_modules(const std::string& folder) {
  const std::string path = folder + "/modules.json";
  SEDUM_ASSIGN(const Json listed, read_json(path));
  std::vector<Module> modules;
  if (listed.is_null()) return modules;
  if (!listed.is_array() || listed.size() < 2 || listed.size() > kMaxModules) {
    return fail(ErrorKind::kUnsupported, "{} must list from 2 to {} modules", path, kMaxModules);
  }
  for (std::size_t index = 0; index < listed.size(); ++index) {
    const std::string type = text_in(listed[index], "type");
    const std::string place = text_in(listed[index], "path");
    const auto is = [&](std::string_view name) { return type.ends_with(name); };
    if (index == 0 && is(".Transformer") && place.empty()) continue;
    const bool fits = index == 1 ? is(".Pooling")
                                 : index > 1 && (is(".Dense") ||
                                                 (is(".Normalize") && index + 1 == listed.size()));
    if (!fits || (!is(".Normalize") && !is_plain_name(place))) {
      return fail(ErrorKind::kUnsupported,
                  "{}: the module `{:.100}` at `{:.100}` is not supported there; Sedum runs a "
                  "transformer, pooling, dense layers and normalising, in that order",
                  path, type, place);
    }
    using enum Module::Kind;
    modules.push_back({is(".Pooling") ? kPooling : is(".Dense") ? kDense : kNormalize, place});
  }
  return modules;
}

Result<Json> read_pipeline(const std::string& folder) {
  SEDUM_ASSIGN(const std::vector<Module> modules, read_modules(folder));
  if (modules.empty()) return Json();

  Json pipeline = Json::object();
  SEDUM_ASSIGN(const Json tokenizer, read_object(folder + "/tokenizer_config.json"));
  // A tokenizer that has no limit says 1e30.
  if (const Json most = tokenizer.value("model_max_length", Json());
      most.is_number_unsigned() && most <= 1 << 24) {
    pipeline["max_seq_length"] = most;
  }
  SEDUM_ASSIGN(const Json transformer, read_object(folder + "/sentence_bert_config.json"));
  take_keys(transformer, {"max_seq_length", "do_lower_case"}, pipeline);
  SEDUM_ASSIGN(const Json whole, read_object(folder + "/config_sentence_transformers.json"));
  take_keys(whole, {"prompts", "default_prompt_name"}, pipeline);

  for (const Module& module : modules) {
    const std::string path = formatted("{}/{}/config.json", folder, module.folder);
    if (module.kind == Module::Kind::kPooling) {
      SEDUM_TRY(read_pooling(path, pipeline));
    } else if (module.kind == Module::Kind::kDense) {
      SEDUM_ASSIGN(pipeline["dense"][module.folder], read_object(path));
    } else {
      pipeline["normalize"] = true;
    }
  }
  return pipeline;
}

Result<Json> read_processor(const std::string& folder) {
  SEDUM_ASSIGN(Json processor, read_object(folder + "/preprocessor_config.json"));
  SEDUM_ASSIGN(Json whole, read_object(folder + "/processor_config.json"));
  if (const Json images = whole.value("image_processor", Json()); images.is_object())
    processor.update(images);
  if (processor.empty()) return Json();
  whole.erase("image_processor");
  processor.update(whole);
  return processor;
}

}  // namespace sedum
