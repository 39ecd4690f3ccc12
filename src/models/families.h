// The model families. Each is one function, which both the converter and the runtime call, so there
// is no second description of a model. CONTRIBUTING.md says how to add one.
#pragma once

#include <string_view>

#include "graph/functions.h"
#include "nn/config.h"
#include "nn/model_spec.h"

namespace sedum {

void build_bert(ModelBuilder& builder, const Config& config);
void build_distilbert(ModelBuilder& builder, const Config& config);
void build_gemma2(ModelBuilder& builder, const Config& config);
void build_gemma3(ModelBuilder& builder, const Config& config);
void build_gemma4(ModelBuilder& builder, const Config& config);
void build_gemma4_assistant(ModelBuilder& builder, const Config& config);
void build_granite(ModelBuilder& builder, const Config& config);
void build_granite4(ModelBuilder& builder, const Config& config);
void build_granite_moe(ModelBuilder& builder, const Config& config);
void build_lfm2(ModelBuilder& builder, const Config& config);
void build_lfm3(ModelBuilder& builder, const Config& config);
void build_llama(ModelBuilder& builder, const Config& config);
void build_ministral3(ModelBuilder& builder, const Config& config);
void build_mistral(ModelBuilder& builder, const Config& config);
void build_mpnet(ModelBuilder& builder, const Config& config);
void build_nemotron_streaming(ModelBuilder& builder, const Config& config);
void build_parakeet_ctc(ModelBuilder& builder, const Config& config);
void build_parakeet_rnnt(ModelBuilder& builder, const Config& config);
void build_parakeet_tdt(ModelBuilder& builder, const Config& config);
void build_phi3(ModelBuilder& builder, const Config& config);
void build_qwen2(ModelBuilder& builder, const Config& config);
void build_qwen3(ModelBuilder& builder, const Config& config);
void build_qwen3_5(ModelBuilder& builder, const Config& config);
void build_qwen3_moe(ModelBuilder& builder, const Config& config);
void build_roberta(ModelBuilder& builder, const Config& config);
void build_smollm3(ModelBuilder& builder, const Config& config);
void build_whisper(ModelBuilder& builder, const Config& config);

// These take the whole of a multimodal config, and the width of its decoder.
void build_gemma3_tower(ModelBuilder& builder, const Config& config, std::size_t width);
void build_gemma4_towers(ModelBuilder& builder, const Config& config, std::size_t width);
void build_gemma4_sound_tower(ModelBuilder& builder, const Config& config, std::size_t width);
void build_lfm2_tower(ModelBuilder& builder, const Config& config, std::size_t width);
void build_qwen3_5_tower(ModelBuilder& builder, const Config& config, std::size_t width);
void build_smolvlm_tower(ModelBuilder& builder, const Config& config, std::size_t width);

// The model that the text of a config.json describes, by its `model_type`. A multimodal model whose
// tower is not one of those is built for text alone.
Result<ModelSpec> build_model_spec(std::string_view config_json);

}  // namespace sedum
