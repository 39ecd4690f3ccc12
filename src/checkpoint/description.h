// Everything in a checkpoint folder or a GGUF file but its weights.
#pragma once

#include <map>
#include <string>

#include "checkpoint/gguf_file.h"
#include "format/settings.h"
#include "graph/graph.h"

namespace sedum {

struct Description {
  std::string config;
  Graph graph;
  std::string tokenizer_tables;
  // By entry name: the chat template, and any variants such as "chat_template:tool_use".
  std::map<std::string, std::string> templates;
  Settings settings;  // But for the precisions, which depend on the conversion.
  std::vector<Token> calibration_tokens;
  std::vector<Token> trial_tokens;  // Of another text, to judge a conversion by.
};

Result<Description> read_description(const std::string& folder);
Result<Description> read_description(const GgufFile& file);

}  // namespace sedum
