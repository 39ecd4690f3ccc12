#include "checkpoint/adapter.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "nn/config.h"
#include "platform/file.h"

namespace sedum {
namespace {

constexpr std::uint64_t kMaxAdapterConfigBytes = 1 << 20;

void refuse_variants(const Json& json, const Config& config) {
  if (const std::string type = config.text("peft_type"); type != "LORA") {
    config.refuse(formatted("the adapter type `{}`", type));
  }
  for (const char* option : {"use_dora", "fan_in_fan_out", "use_qalora", "lora_bias"}) {
    if (config.flag(option, false)) config.refuse(formatted("`{}`", option));
  }
  for (const char* option : {"layer_replication", "alora_invocation_tokens"}) {
    if (config.has(option)) config.refuse(formatted("`{}`", option));
  }
  // These initialisations change the base model's weights, which the adapter does not hold.
  const Json start = json.value("init_lora_weights", Json());
  for (const char* method : {"pissa", "olora", "corda", "loftq", "lora_ga"}) {
    if (!start.is_string() || !start.get<std::string>().starts_with(method)) continue;
    config.refuse(formatted("an adapter that was started by `{}`", method));
  }
}

}  // namespace

Result<Adapter> Adapter::open(const std::string& folder) {
  const std::string path = folder + "/adapter_config.json";
  SEDUM_ASSIGN(const std::string text, read_file(path, kMaxAdapterConfigBytes));
  const Result<Json> json = parse_json(text);
  if (!json.ok() || !json->is_object()) {
    return fail(ErrorKind::kCorrupt, "{} is not a JSON object", path);
  }
  const Config config(*json);
  refuse_variants(*json, config);

  Adapter adapter(folder);
  adapter.alpha_ = config.number("lora_alpha", 8);
  adapter.rank_stabilised_ = config.flag("use_rslora", false);
  const Config alphas = config.child("alpha_pattern");
  for (const std::string& pattern : alphas.keys()) {
    // Layers are known here by their names in a model of text alone.
    std::string own = pattern;
    for (const std::string_view part : {"language_model.", "language_model\\."}) {
      if (const std::size_t at = own.find(part); at != own.npos) own.erase(at, part.size());
    }
    Result<Regex> regex = Regex::compile(formatted(R"(^(.*\.)?({})$)", own));
    if (!regex.ok()) return about(path, regex.error());
    adapter.alphas_.emplace_back(*std::move(regex), alphas.number(pattern));
  }
  if (const Status status = config.status(); !status.ok()) return about(path, status.error());
  SEDUM_TRY(adapter.tensors_.add_file(folder + "/adapter_model.safetensors", "base_model.model."));
  return adapter;
}

Result<std::optional<StoredTensor>> Adapter::replacement(const std::string& name) const {
  const std::size_t dot = name.rfind('.');
  for (const std::string& saved : {name, name.substr(0, dot) + ".base_layer" + name.substr(dot)}) {
    if (!tensors_.contains(saved)) continue;
    SEDUM_ASSIGN(const StoredTensor tensor, tensors_.stored(saved));
    return std::optional(tensor);
  }
  return std::optional<StoredTensor>();
}

Result<std::optional<LoraUpdate>> Adapter::update(const std::string& name,
                                                  const Tensor& weight) const {
  const std::string layer = name.substr(0, name.rfind('.'));
  if (!tensors_.contains(layer + ".lora_A.weight")) return std::optional<LoraUpdate>();
  LoraUpdate update{};
  SEDUM_ASSIGN(update.down, tensors_.stored(layer + ".lora_A.weight"));
  SEDUM_ASSIGN(update.up, tensors_.stored(layer + ".lora_B.weight"));
  const Tensor& down = update.down.tensor;
  const Tensor& up = update.up.tensor;
  if (down.columns != weight.columns || up.rows != weight.rows || down.rows != up.columns) {
    return fail(ErrorKind::kInvalidArgument,
                "{} is for another model: it makes `{}` {} x {}, which is {} x {}", folder_, name,
                up.rows, down.columns, weight.rows, weight.columns);
  }

  float alpha = alpha_;
  for (const auto& [pattern, own] : alphas_) {
    SEDUM_ASSIGN(const std::vector<TextRange> matches, pattern.find_all(layer));
    if (matches.empty()) continue;
    alpha = own;
    break;
  }
  const auto rank = static_cast<float>(down.rows);
  update.scale = alpha / (rank_stabilised_ ? std::sqrt(rank) : rank);
  return std::optional(std::move(update));
}

Status Adapter::check_all_used(const ModelSpec& model_spec, Use use) const {
  std::vector<std::string> names = tensors_.unused();
  std::erase_if(names, [&](const std::string& name) {
    return model_spec.ignores(name.substr(0, name.find(".lora_")) + ".weight") &&
           !name.starts_with("lm_head");
  });
  if (names.empty()) return {};
  const std::string& name = names[0];
  const std::size_t lora = name.find(".lora_");
  const char* part = nullptr;
  if (lora == name.npos) part = "whole layers or biases";
  if (name.starts_with("vision_tower.") || name.starts_with("multi_modal") ||
      name.starts_with("audio_tower."))
    part = "a tower";
  if (use == Use::kAtRunTime && part != nullptr) {
    return fail(ErrorKind::kUnsupported,
                "{} changes {}, such as `{}`, so it must be merged with `sedum convert --lora`",
                folder_, part, name);
  }
  if (name.find(".experts.") != name.npos)
    return fail(ErrorKind::kUnsupported, "{} changes experts, which is not supported", folder_);
  return fail(ErrorKind::kUnsupported,
              "{} has `{}`, which cannot be applied to this model; is the adapter for another?",
              folder_, name);
}

}  // namespace sedum
