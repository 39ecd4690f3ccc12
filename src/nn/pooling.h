// What follows an embedding model's last layer. The converter gathers the checkpoint's
// sentence-transformers files into one object of the config.
#pragma once

#include "graph/functions.h"
#include "nn/config.h"
#include "nn/model_spec.h"

namespace sedum {

inline constexpr const char* kPipelineKey = "sentence_transformers";

EmbeddingConfig read_embedding(const Config& config);
// The most tokens in a text, for a model that has this many positions.
std::size_t longest_text(const Config& config, std::size_t positions);
// Pools each text's rows, applies any dense layers and normalising, and ends the model.
void end_text_encoder(ModelBuilder& builder, Value x, const Config& config);

}  // namespace sedum
