// Everything in a checkpoint folder but its weights.
#pragma once

#include <map>
#include <string>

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
};

Result<Description> read_description(const std::string& folder);

}  // namespace sedum
