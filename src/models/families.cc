#include "models/families.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "base/build.h"
#include "nn/pooling.h"

namespace sedum {
namespace {

enum class Embeds { kNever, kAlways, kWithPipeline };

struct Family {
  std::string_view model_type;
  void (*build)(ModelBuilder&, const Config&);  // Null if this library lacks it.
  Embeds embeds = Embeds::kNever;
};

template <auto Build>
constexpr auto kOfSpeech = kHasSpeech ? Build : nullptr;
template <auto Build>
constexpr auto kOfEmbeddings = kHasEmbeddings ? Build : nullptr;

constexpr std::array kFamilies = {
    Family{"gemma2", build_gemma2},
    Family{"gemma3_text", build_gemma3, Embeds::kWithPipeline},
    Family{"gemma4_text", build_gemma4},
    Family{"gemma4_assistant", build_gemma4_assistant},
    Family{"granite", build_granite},
    Family{"granitemoe", build_granite_moe},
    Family{"granitemoehybrid", build_granite4},
    Family{"lfm2", build_lfm2},
    Family{"lfm2_moe", build_lfm2},
    Family{"lfm3", build_lfm3},
    Family{"llama", build_llama},
    Family{"ministral3", build_ministral3},
    Family{"mistral", build_mistral},
    Family{"phi3", build_phi3},
    Family{"qwen2", build_qwen2},
    Family{"qwen3", build_qwen3, Embeds::kWithPipeline},
    Family{"qwen3_moe", build_qwen3_moe},
    Family{"qwen3_5_text", build_qwen3_5},
    Family{"qwen3_5_moe_text", build_qwen3_5},
    Family{"smollm3", build_smollm3},
    Family{"whisper", kOfSpeech<build_whisper>},
    Family{"parakeet_ctc", kOfSpeech<build_parakeet_ctc>},
    Family{"parakeet_rnnt", kOfSpeech<build_parakeet_rnnt>},
    Family{"parakeet_tdt", kOfSpeech<build_parakeet_tdt>},
    Family{"nemotron_asr_streaming", kOfSpeech<build_nemotron_streaming>},
    Family{"bert", kOfEmbeddings<build_bert>, Embeds::kAlways},
    Family{"distilbert", kOfEmbeddings<build_distilbert>, Embeds::kAlways},
    Family{"mpnet", kOfEmbeddings<build_mpnet>, Embeds::kAlways},
    Family{"roberta", kOfEmbeddings<build_roberta>, Embeds::kAlways},
    Family{"xlm-roberta", kOfEmbeddings<build_roberta>, Embeds::kAlways},
};

struct Multimodal {
  std::string_view model_type;
  std::string_view text_type;
  void (*build_tower)(ModelBuilder&, const Config&, std::size_t) = nullptr;
  bool needs_towers_key = false;
};

constexpr std::array kMultimodal = {
    Multimodal{"gemma3", "gemma3_text", build_gemma3_tower},
    Multimodal{"gemma4", "gemma4_text", build_gemma4_towers, true},
    Multimodal{"gemma4_assistant", "gemma4_assistant"},
    Multimodal{"idefics3", "llama", build_smolvlm_tower},
    Multimodal{"lfm2_vl", "lfm2", build_lfm2_tower},
    Multimodal{"lfm2-vl", "lfm2", build_lfm2_tower},
    Multimodal{"lfm3_vl", "lfm3"},
    Multimodal{"mistral3", "mistral"},
    Multimodal{"qwen3_5", "qwen3_5_text", build_qwen3_5_tower, true},
    Multimodal{"qwen3_5_moe", "qwen3_5_moe_text", build_qwen3_5_tower, true},
    Multimodal{"smolvlm", "llama", build_smolvlm_tower},
};

const Multimodal* multimodal_of(const Json& whole) {
  for (const Multimodal& each : kMultimodal) {
    if (whole.is_object() && whole.value("model_type", Json()) == each.model_type) return &each;
  }
  return nullptr;
}

Json text_part(const Json& whole, const Multimodal* multimodal) {
  Json text = whole;
  if (multimodal != nullptr) {
    text = whole.value("text_config", Json());
    if (!text.is_object()) text = Json::object();
    // Idefics3 and Mistral 3 can have any decoder, so there the config's own word stands.
    const bool is_open = multimodal->text_type == "llama" || multimodal->text_type == "mistral";
    if (!is_open || !text.contains("model_type")) text["model_type"] = multimodal->text_type;
    for (const char* key : {"tie_word_embeddings", "quantization_config", "backbone_hidden_size",
                            kPipelineKey, kHasDraftHeadKey}) {
      if (whole.contains(key)) text[key] = whole[key];
    }
  }
  if (text.contains("tie_embedding")) text["tie_word_embeddings"] = Json(text["tie_embedding"]);
  return text;
}

bool holds_tower(const Multimodal& multimodal, const Config& whole, const Config& text) {
  if (multimodal.build_tower == nullptr || !whole.has(kProcessorKey)) return false;
  // In the large Gemma 4 models, a picture's tokens see each other in just some layers.
  if (multimodal.model_type == "gemma4" && text.has("use_bidirectional_attention")) return false;
  return !multimodal.needs_towers_key || whole.flag(kHasTowersKey, false);
}

Error unknown_family(const std::string& model_type) {
  std::string known;
  for (const Family& family : kFamilies) {
    known += formatted("{}{}", known.empty() ? "" : ", ", family.model_type);
  }
  return fail(ErrorKind::kUnsupported, "the model type `{}` is not supported; Sedum runs {}",
              model_type, known);
}

}  // namespace

Result<ModelSpec> build_model_spec(std::string_view config_json) {
  const Result<Json> json = parse_json(config_json);
  if (!json.ok()) return Error{ErrorKind::kCorrupt, json.error().message};
  const Multimodal* multimodal = multimodal_of(*json);
  const Json text = text_part(*json, multimodal);
  const Config config(text);
  const std::string model_type = config.text("model_type");
  SEDUM_TRY(config.status());
  const auto family = std::ranges::find(kFamilies, model_type, &Family::model_type);
  if (family == kFamilies.end()) return unknown_family(model_type);
  const bool embeds = family->embeds == Embeds::kAlways || config.has(kPipelineKey);
  if (embeds && !kHasEmbeddings) return kEmbeddingsPart.absence();
  if (family->build == nullptr) return kSpeechPart.absence();
  if (config.has(kPipelineKey) && family->embeds == Embeds::kNever) {
    return fail(ErrorKind::kUnsupported, "an embedding model of the type `{}` is not supported",
                model_type);
  }
  if (config.has("quantization_config")) {
    return fail(ErrorKind::kUnsupported,
                "`quantization_config` is not supported; use the F32, F16 or BF16 original");
  }

  ModelBuilder builder;
  const Config whole(*json);
  const bool has_tower = multimodal != nullptr && holds_tower(*multimodal, whole, config);
  if (has_tower) {
    multimodal->build_tower(builder, whole, config.size("hidden_size"));
    SEDUM_TRY(whole.status());
  } else {
    builder.ignore("vision_tower.");
    builder.ignore("multi_modal_projector.");
  }
  if (!builder.task.sound) builder.ignore("audio_tower.");
  builder.ignore(kDraftHeadPrefix);
  if (embeds) builder.task.embedding = read_embedding(config);
  family->build(builder, config);
  SEDUM_TRY(config.status());
  TaskSettings task = std::move(builder.task);
  if (task.vision && (task.audio || task.embedding)) {
    return fail(ErrorKind::kUnsupported,
                "a vision tower in front of `{}` is not supported; it needs a chat model",
                model_type);
  }
  SEDUM_ASSIGN(ModelGraphs graphs, std::move(builder).finish());
  if (task.draft_head) set_draft_head_apart(graphs, *task.draft_head);
  return ModelSpec{std::move(graphs), std::move(task),
                   has_tower ? std::string(multimodal->model_type) : model_type};
}

}  // namespace sedum
