// Translates a GGUF file's metadata into the equivalent Hugging Face tokenizer files.
#pragma once

#include <string>

#include "base/json.h"
#include "checkpoint/gguf_file.h"
#include "text/tokenizer_survey.h"

namespace sedum {

// The memory that a file's tokenizer will take, estimated from the sizes of its arrays. These are
// upper bounds for a vocabulary with the usual share of added tokens and of merges. Any more is
// reserved when it is met.
struct GgufTokenizerSize {
  std::size_t translating_bytes;  // For the whole metadata, and gguf_tokenizer.
  TokenizerSize translated;
};
GgufTokenizerSize gguf_tokenizer_size(const GgufFile& file);

// Appends it to the vocabulary in a file's whole metadata, unless that has it.
void add_control_token(Json& metadata, std::string_view token);

// The text of tokenizer.json, from a file's whole metadata.
Result<std::string> gguf_tokenizer(const Json& metadata);

// tokenizer_config.json and generation_config.json in one: special tokens, chat templates, stop
// tokens and sampling. The metadata has passed gguf_tokenizer.
Json gguf_chat_settings(const Json& metadata);

}  // namespace sedum
