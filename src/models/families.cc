#include "models/families.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

namespace sedum {
namespace {

struct Family {
  std::string_view model_type;
  void (*build)(Builder&, const Config&);
};

constexpr std::array kFamilies = {
    Family{"llama", build_llama},
    Family{"qwen3", build_qwen3},
};

Error unknown_family(const std::string& model_type) {
  std::string known;
  for (const Family& family : kFamilies) {
    known += formatted("{}{}", known.empty() ? "" : ", ", family.model_type);
  }
  return fail(ErrorKind::kUnsupported, "the model type `{}` is not supported; Sedum runs {}",
              model_type, known);
}

}  // namespace

Result<Graph> build_graph(std::string_view config_json) {
  const Result<Json> json = parse_json(config_json);
  if (!json.ok()) return Error{ErrorKind::kCorrupt, json.error().message};
  const Config config(*json);
  const std::string model_type = config.text("model_type");
  SEDUM_TRY(config.status());
  const auto family = std::ranges::find(kFamilies, model_type, &Family::model_type);
  if (family == kFamilies.end()) return unknown_family(model_type);
  if (config.has("quantization_config")) {
    return fail(ErrorKind::kUnsupported,
                "`quantization_config` is not supported; use the F32, F16 or BF16 original");
  }

  Builder builder;
  family->build(builder, config);
  const std::size_t context_length = config.size("max_position_embeddings", {.fallback = 2048});
  SEDUM_TRY(config.status());
  SEDUM_ASSIGN(Graph graph, std::move(builder).finish());
  graph.family = model_type;
  graph.context_length = context_length;
  return graph;
}

}  // namespace sedum
