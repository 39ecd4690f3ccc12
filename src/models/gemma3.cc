// Gemma 3: most layers see only a window, and each block is normalised both before and after.
// EmbeddingGemma is the same with attention that looks both ways.
#include <cmath>

#include "models/families.h"
#include "nn/shared_blocks.h"

namespace sedum {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 262208, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 26,
  "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256,
  "max_position_embeddings": 131072, "tie_word_embeddings": true, "query_pre_attn_scalar": 256,
  "sliding_window": 4096, "sliding_window_pattern": 6, "rope_theta": 1e6})";

}  // namespace

void build_gemma3(ModelBuilder& builder, const Config& given) {
  const Config config = given.with_defaults(kDefaults);
  require_activation(config, "hidden_activation", Activation::kGelu);
  if (config.has("attn_logit_softcapping")) config.refuse("`attn_logit_softcapping`");
  const bool looks_both_ways = config.flag("use_bidirectional_attention", false);
  if (looks_both_ways && !builder.task.embedding)
    config.refuse("`use_bidirectional_attention` without a sentence-transformers pipeline");

  DecoderShape global = DecoderShape::read_sizes(config);
  global.norm.plus_one = true;
  global.scale = 1 / std::sqrt(config.number("query_pre_attn_scalar"));
  global.is_causal = !looks_both_ways;
  DecoderShape local = global;
  local.window = config.size("sliding_window");
  if (looks_both_ways) local.window = local.window / 2 + 1;  // The config counts both sides.
  const Config ropes = config.child("rope_parameters");
  const bool older = config.has("rope_scaling");
  global.rope_table = read_rope(
      config, older ? rope_settings(config) : ropes.child("full_attention"), global.head_dim);
  local.rope_table =
      read_rope(config, ropes.child("sliding_attention"), local.head_dim, "rope_local_base_freq");

  const std::size_t period = config.size("sliding_window_pattern");
  const std::vector<bool> is_global =
      full_attention_layers(config, global.layers, "sliding_attention",
                            [&](std::size_t index) { return (index + 1) % period == 0; });

  Value x = embed_tokens(builder, config, global, std::sqrt(static_cast<float>(global.width)));
  for (std::size_t index = 0; index < global.layers; ++index) {
    x = gemma_layer(x, layer_scope(index), is_global[index] ? global : local, kWithQkNorm);
    builder.end_layer(x);
  }
  end_decoder(builder, rms_norm(x, {"model.norm"}, global.norm), config);
}

}  // namespace sedum
