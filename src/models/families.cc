#include "models/families.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace sedum {
namespace {

struct Family {
  std::string_view model_type;
  void (*build)(Builder&, const Config&);
};

constexpr std::array kFamilies = {
    Family{"gemma3_text", build_gemma3}, Family{"gemma4_text", build_gemma4},
    Family{"lfm2", build_lfm2},          Family{"llama", build_llama},
    Family{"phi3", build_phi3},          Family{"qwen2", build_qwen2},
    Family{"qwen3", build_qwen3},        Family{"qwen3_5_text", build_qwen3_5},
    Family{"whisper", build_whisper},    Family{"parakeet_ctc", build_parakeet},
};

// Each with the type of its `text_config`.
constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kMultimodal = {{
    {"gemma3", "gemma3_text"},
    {"gemma4", "gemma4_text"},
    {"lfm2_vl", "lfm2"},
    {"lfm2-vl", "lfm2"},
    {"qwen3_5", "qwen3_5_text"},
}};

Json text_part(const Json& whole) {
  if (!whole.is_object()) return whole;
  Json text = whole;
  for (const auto& [outer, inner] : kMultimodal) {
    if (whole.value("model_type", Json()) != outer) continue;
    text = whole.value("text_config", Json());
    if (!text.is_object()) text = Json::object();
    text["model_type"] = inner;
    for (const char* key : {"tie_word_embeddings", "quantization_config"}) {
      if (whole.contains(key)) text[key] = whole[key];
    }
  }
  if (text.contains("tie_embedding")) text["tie_word_embeddings"] = Json(text["tie_embedding"]);
  return text;
}

Error unknown_family(const std::string& model_type) {
  std::string known;
  for (const Family& family : kFamilies) {
    known += formatted("{}{}", known.empty() ? "" : ", ", family.model_type);
  }
  const bool has_experts = model_type.find("moe") != std::string::npos;
  return fail(ErrorKind::kUnsupported, "the model type `{}`{} is not supported; Sedum runs {}",
              model_type, has_experts ? ", a mixture of experts," : "", known);
}

}  // namespace

Result<Graph> build_graph(std::string_view config_json) {
  const Result<Json> json = parse_json(config_json);
  if (!json.ok()) return Error{ErrorKind::kCorrupt, json.error().message};
  const Json text = text_part(*json);
  const Config config(text);
  const std::string model_type = config.text("model_type");
  SEDUM_TRY(config.status());
  const auto family = std::ranges::find(kFamilies, model_type, &Family::model_type);
  if (family == kFamilies.end()) return unknown_family(model_type);
  if (config.has("quantization_config")) {
    return fail(ErrorKind::kUnsupported,
                "`quantization_config` is not supported; use the F32, F16 or BF16 original");
  }

  Builder builder;
  family->build(builder, config);
  SEDUM_TRY(config.status());
  SEDUM_ASSIGN(Graph graph, std::move(builder).finish());
  graph.family = model_type;
  return graph;
}

}  // namespace sedum
