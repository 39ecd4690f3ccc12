// The tokenizer files that a GGUF file's metadata stands for.
#pragma once

#include <string>

#include "base/json.h"

namespace sedum {

// The text of tokenizer.json.
Result<std::string> gguf_tokenizer(const Json& metadata);

// tokenizer_config.json and generation_config.json in one: special tokens, chat templates, stop
// tokens and sampling. The metadata has passed gguf_tokenizer.
Json gguf_chat_settings(const Json& metadata);

}  // namespace sedum
