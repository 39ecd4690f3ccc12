// The model families. Each is one function, which both the converter and the runtime call, so there
// is no second description of a model.
#pragma once

#include <string_view>

#include "graph/builder.h"
#include "nn/config.h"

namespace sedum {

void build_bert(Builder& builder, const Config& config);
void build_distilbert(Builder& builder, const Config& config);
void build_gemma3(Builder& builder, const Config& config);
void build_gemma4(Builder& builder, const Config& config);
void build_lfm2(Builder& builder, const Config& config);
void build_llama(Builder& builder, const Config& config);
void build_mpnet(Builder& builder, const Config& config);
void build_parakeet(Builder& builder, const Config& config);
void build_phi3(Builder& builder, const Config& config);
void build_qwen2(Builder& builder, const Config& config);
void build_qwen3(Builder& builder, const Config& config);
void build_qwen3_5(Builder& builder, const Config& config);
void build_roberta(Builder& builder, const Config& config);
void build_whisper(Builder& builder, const Config& config);

// These take the whole of a multimodal config, and the width of its decoder.
void build_gemma3_tower(Builder& builder, const Config& config, std::size_t width);
void build_lfm2_tower(Builder& builder, const Config& config, std::size_t width);
void build_smolvlm_tower(Builder& builder, const Config& config, std::size_t width);

// The graph for the text of a config.json, by its `model_type`. A multimodal model whose tower
// is not one of those is built for text alone.
Result<ModelSpec> build_model_spec(std::string_view config_json);

}  // namespace sedum
