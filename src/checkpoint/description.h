// Everything in a checkpoint folder or a GGUF file but its weights: the config and the ModelSpec
// built from it, the tokenizer, the chat templates and the generation settings.
#pragma once

#include <map>
#include <string>

#include "backends/backend.h"
#include "checkpoint/gguf_file.h"
#include "checkpoint/safetensors.h"
#include "format/settings.h"
#include "nn/model_spec.h"

namespace sedum {

struct ModelMetadata {
  std::string config;
  ModelSpec spec;
  std::string tokenizer_tables;
  // By entry name: the chat template, and any variants such as "chat_template:tool_use".
  std::map<std::string, std::string> templates;
  Settings settings;  // Without the precisions, which the conversion chooses.
  std::vector<Token> calibration_tokens;
  std::vector<Sequence> calibration_texts;  // An embedding model's texts within those.
  std::vector<Token> evaluation_tokens;     // Held out, to measure the conversion's error.
  // Upper bounds, for a memory ceiling: on the peak memory of read_tokenizer_and_settings, and on
  // the tokenizer's tables. Without a ceiling they may be zero.
  std::size_t reading_bytes = 0;
  std::size_t table_bytes = 0;
};

// A description is read in two steps, so that the whole conversion's memory can be estimated
// between them. The first takes little memory, and gives the config, the graph and the two bounds.
// `prompts` is a JSON object that replaces an embedding model's own, or is empty. If the `weights`
// are given, any tower that they lack is left out, since a fine-tune may keep only its settings.
Result<ModelMetadata> read_architecture(const std::string& folder, std::string_view prompts = {},
                                        const Safetensors* weights = nullptr);
Result<ModelMetadata> read_architecture(const GgufFile& file, const GgufFile* towers = nullptr);
// The second gives the rest: the tokenizer, the templates, the settings and the calibration text.
Status read_tokenizer_and_settings(const std::string& folder, ModelMetadata& model);
Status read_tokenizer_and_settings(const GgufFile& file, ModelMetadata& model);

// The most tokens that an embedding model's calibration texts can have, whatever its tokenizer.
std::size_t most_calibration_tokens();

}  // namespace sedum
