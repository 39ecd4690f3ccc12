// Mistral is a Llama that may see only a window. Ministral 3 adds YaRN, and queries that grow with
// their position once the text is longer than it was first trained on.
#include "models/families.h"
#include "nn/decoder.h"

namespace sedum {
namespace {

constexpr std::string_view kMistralDefaults = R"({
  "num_key_value_heads": 8, "max_position_embeddings": 131072, "sliding_window": 4096})";

constexpr std::string_view kMinistralDefaults = R"({
  "num_key_value_heads": 8, "head_dim": 128, "max_position_embeddings": 262144,
  "rms_norm_eps": 1e-5, "rope_parameters": {
    "rope_type": "yarn", "rope_theta": 1e6, "factor": 16, "mscale": 1, "mscale_all_dim": 1,
    "original_max_position_embeddings": 16384, "llama_4_scaling_beta": 0.1}})";

void build(ModelBuilder& builder, const Config& config) {
  if (config.has("layer_types")) config.refuse("a Mistral with `layer_types`");
  DecoderShape shape = DecoderShape::read(config);
  shape.window = config.size("sliding_window", {.fallback = 0});
  if (const Config rope = rope_settings(config); rope.has("llama_4_scaling_beta")) {
    RopeTable& table = shape.query_rope_table.emplace(shape.rope_table);
    table.growth = rope.number_or_zero("llama_4_scaling_beta");
    table.growth_period = rope.size("original_max_position_embeddings");
    if (2 * table.pairs() < shape.head_dim) config.refuse("partial RoPE in Ministral");
  }
  decoder_stack(builder, config, shape,
                [&](Value x, Scope w, std::size_t /*index*/) { return llama_layer(x, w, shape); });
}

}  // namespace

void build_mistral(ModelBuilder& builder, const Config& config) {
  build(builder, config.with_defaults(kMistralDefaults));
}

void build_ministral3(ModelBuilder& builder, const Config& config) {
  build(builder, config.with_defaults(kMinistralDefaults));
}

}  // namespace sedum
