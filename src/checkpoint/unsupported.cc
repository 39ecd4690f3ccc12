#include "checkpoint/unsupported.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/ascii.h"
#include "checkpoint/side_files.h"
#include "text/json_member.h"

namespace sedum {
namespace {

struct KnownAs {
  std::string_view sign;
  std::string_view name;
};

constexpr std::string_view kReranker = "a reranker (a cross-encoder)";
constexpr std::string_view kDiffusionModel = "a diffusion model";
constexpr std::string_view kTextToSpeech = "a text-to-speech model";

// The endings of Transformers' class names.
constexpr KnownAs kHeads[] = {
    {"ForSequenceClassification", "a text classifier"},
    {"ForTokenClassification", "a token classifier, as for named entities"},
    {"ForQuestionAnswering", "an extractive question-answering model"},
    {"ForImageClassification", "an image classifier"},
    {"ForAudioClassification", "an audio classifier"},
    {"ForObjectDetection", "an object detector"},
    {"Segmentation", "an image segmentation model"},
    {"ForTextToSpeech", kTextToSpeech},
    {"ForRanking", kReranker},
};

// A config's `model_type`, or a GGUF file's architecture.
constexpr KnownAs kModelTypes[] = {
    {"bark", kTextToSpeech},         {"csm", kTextToSpeech},
    {"dia", kTextToSpeech},          {"fastspeech2_conformer", kTextToSpeech},
    {"vits", kTextToSpeech},         {"flux", kDiffusionModel},
    {"sd1", kDiffusionModel},        {"sd3", kDiffusionModel},
    {"sdxl", kDiffusionModel},       {"wan", kDiffusionModel},
    {"qwen_image", kDiffusionModel},
};

constexpr KnownAs kQuantMethods[] = {
    {"awq", "AWQ"},   {"bitsandbytes", "bitsandbytes"},
    {"gptq", "GPTQ"}, {"compressed-tensors", "compressed-tensors"},
    {"exl2", "EXL2"}, {"exl3", "EXL3"},
    {"fp8", "FP8"},   {"mxfp4", "MXFP4"},
    {"hqq", "HQQ"},   {"torchao", "TorchAO"},
};

// The endings of the names of files and folders.
constexpr KnownAs kFormats[] = {
    {"onnx", "ONNX"},         {".mlpackage", "Core ML"},
    {".mlmodelc", "Core ML"}, {"weights.npz", "MLX"},
    {".tflite", "LiteRT"},    {".litertlm", "LiteRT"},
    {".pte", "ExecuTorch"},   {"openvino_model.xml", "OpenVINO"},
    {".nemo", "NeMo"},
};

std::string string_at(const Json& object, const char* key) {
  const Json& value = member(object, key);
  return value.is_string() ? value.get<std::string>() : "";
}

// Empty if the sign is not listed.
std::string_view name_for(std::span<const KnownAs> table, std::string_view sign) {
  const auto found = std::ranges::find(table, sign, &KnownAs::sign);
  return found == table.end() ? std::string_view() : found->name;
}

Error other_task(std::string_view kind) {
  return fail(ErrorKind::kUnsupported,
              "it is {}, which is not supported; Sedum runs models for chat, images, speech to "
              "text and embeddings",
              kind);
}

Error adapter_alone() {
  return fail(ErrorKind::kUnsupported,
              "it is only a LoRA adapter; give its PEFT folder with its base model, as in `sedum "
              "run BASE --lora ADAPTER`");
}

Status check_model_type(const std::string& type) {
  if (type.ends_with("tts")) return other_task(kTextToSpeech);
  const std::string_view kind = name_for(kModelTypes, type);
  return kind.empty() ? Status() : other_task(kind);
}

Status check_head(const Json& config) {
  const bool gives_one_score =
      member(config, "num_labels") == 1 || member(config, "id2label").size() == 1;
  for (const Json& architecture : member(config, "architectures")) {
    for (const auto& [ending, kind] : kHeads) {
      if (!architecture.is_string() || !architecture.get<std::string>().ends_with(ending)) continue;
      const bool ranks = gives_one_score && ending == "ForSequenceClassification";
      return other_task(ranks ? kReranker : kind);
    }
  }
  return {};
}

// Any other `quantization_config` is refused when the graph is built.
Status check_not_quantised(const Json& config) {
  const Json& settings = member(config, "quantization_config");
  std::string_view method =
      name_for(kQuantMethods, lower_case(string_at(settings, "quant_method")));
  if (settings.contains("load_in_8bit")) method = "bitsandbytes";
  if (member(config, "quantization").contains("group_size")) method = "MLX";
  if (method.empty()) return {};
  return fail(ErrorKind::kUnsupported,
              "its weights are quantised with {}, which is not supported; give the F32, F16 or "
              "BF16 original, or a GGUF file",
              method);
}

}  // namespace

Status check_published_format(std::span<const std::string> names) {
  const auto has = [&](std::string_view ending) {
    return std::ranges::any_of(names, [&](std::string_view name) {
      return name.substr(0, name.find_last_not_of('/') + 1).ends_with(ending);
    });
  };
  const auto has_file = [&](std::string_view name) { return std::ranges::count(names, name) > 0; };
  if (has_file("model.safetensors") || has_file("model.safetensors.index.json")) return {};
  if (has_file("model_index.json") || has_file("diffusion_pytorch_model.safetensors"))
    return other_task(kDiffusionModel);
  if (has_file("adapter_config.json")) return adapter_alone();
  for (const auto& [ending, format] : kFormats) {
    if (!has(ending)) continue;
    return fail(ErrorKind::kUnsupported,
                "it has weights for {}, which is not supported, and none in safetensors; give the "
                "original model, or a GGUF file",
                format);
  }
  return {};
}

Status check_checkpoint_kind(const std::string& folder) {
  const Result<Json> config = read_object(folder + "/config.json");
  if (!config.ok()) return {};
  if (config->contains("_diffusers_version")) return other_task(kDiffusionModel);
  SEDUM_TRY(check_model_type(string_at(*config, "model_type")));

  const Result<Json> pipeline = read_object(folder + "/config_sentence_transformers.json");
  const std::string pipeline_type = pipeline.ok() ? string_at(*pipeline, "model_type") : "";
  if (pipeline_type == "CrossEncoder") return other_task(kReranker);
  if (pipeline_type == "SparseEncoder") return other_task("a sparse embedding model");
  // An embedding model's config may still name the class that it was fine-tuned from.
  const Result<std::vector<Module>> modules = read_modules(folder);
  if (!modules.ok() || modules->empty()) SEDUM_TRY(check_head(*config));
  return check_not_quantised(*config);
}

Status check_gguf_kind(const Json& metadata) {
  constexpr int kRankPooling = 4;
  const std::string architecture = string_at(metadata, "general.architecture");
  if (string_at(metadata, "general.type") == "adapter") return adapter_alone();
  if (architecture == "clip") {
    return fail(ErrorKind::kUnsupported,
                "it is only a multimodal projector (mmproj); give the model's own GGUF file");
  }
  if (member(metadata, (architecture + ".pooling_type").c_str()) == kRankPooling)
    return other_task(kReranker);
  return check_model_type(architecture);
}

}  // namespace sedum
