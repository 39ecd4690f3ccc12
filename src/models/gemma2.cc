// Gemma 2: every other layer sees only a window, and attention's scores are soft-capped.
#include <cmath>

#include "models/families.h"
#include "nn/shared_blocks.h"

namespace sedum {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 256000, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
  "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256,
  "max_position_embeddings": 8192, "tie_word_embeddings": true, "query_pre_attn_scalar": 256,
  "sliding_window": 4096, "final_logit_softcapping": 30, "attn_logit_softcapping": 50})";

}  // namespace

void build_gemma2(ModelBuilder& builder, const Config& given) {
  const Config config = given.with_defaults(kDefaults);
  require_activation(config, "hidden_activation", Activation::kGelu);
  if (config.flag("use_bidirectional_attention", false))
    config.refuse("`use_bidirectional_attention`");

  DecoderShape global = DecoderShape::read_sizes(config);
  global.norm.plus_one = true;
  global.scale = 1 / std::sqrt(config.number("query_pre_attn_scalar"));
  global.soft_cap = config.number("attn_logit_softcapping", 0);
  global.rope_table = read_rope(config, rope_settings(config), global.head_dim);
  DecoderShape local = global;
  local.window = config.size("sliding_window");
  const std::vector<bool> is_global = full_attention_layers(
      config, global.layers, "sliding_attention", [](std::size_t index) { return index % 2 == 1; });

  Value x = embed_tokens(builder, config, global, std::sqrt(static_cast<float>(global.width)));
  for (std::size_t index = 0; index < global.layers; ++index) {
    x = gemma_layer(x, layer_scope(index), is_global[index] ? global : local, {});
    builder.end_layer(x);
  }
  end_decoder(builder, rms_norm(x, {"model.norm"}, global.norm), config);
}

}  // namespace sedum
