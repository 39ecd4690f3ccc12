// Gemma 4's vision tower. It takes a picture whole, at its own shape, through layers like the
// decoder's, with RoPE by row and column, and then averages squares of patches.
#include <cmath>

#include "graph/encoder_functions.h"
#include "models/families.h"
#include "nn/decoder.h"
#include "nn/encoder.h"

namespace sedum {
namespace {

constexpr std::string_view kDefaults = R"({
  "hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 16,
  "num_attention_heads": 12, "num_key_value_heads": 12, "head_dim": 64, "patch_size": 16,
  "pooling_kernel_size": 3, "position_embedding_size": 10240})";

Value tower_layer(Value x, const Scope& w, const DecoderShape& shape, bool is_clipped) {
  const auto project = [&](Value y, const char* name, std::size_t outputs) {
    return clipped_linear(y, w / name, outputs, is_clipped);
  };
  Value y = rms_norm(x, w / "input_layernorm", shape.norm);
  Value q = project(y, "self_attn.q_proj", shape.queries().outputs);
  Value k = project(y, "self_attn.k_proj", shape.keys().outputs);
  Value v = project(y, "self_attn.v_proj", shape.keys().outputs);
  q = shape.with_rope(rms_norm(q, w / "self_attn.q_norm", shape.per_head()));
  k = shape.with_rope(rms_norm(k, w / "self_attn.k_norm", shape.per_head()));
  v = weightless_rms_norm(v, shape.per_head());
  y = bidirectional_attention(q, k, v, w / "self_attn", shape.attention());
  y = project(y, "self_attn.o_proj", shape.width);
  x = x + rms_norm(y, w / "post_attention_layernorm", shape.norm);

  y = rms_norm(x, w / "pre_feedforward_layernorm", shape.norm);
  const Value gate = project(y, "mlp.gate_proj", shape.mlp_width);
  const Value up = project(y, "mlp.up_proj", shape.mlp_width);
  y = project(activate(gate, Activation::kGelu) * up, "mlp.down_proj", shape.width);
  return x + rms_norm(y, w / "post_feedforward_layernorm", shape.norm);
}

}  // namespace

void build_gemma4_towers(ModelBuilder& builder, const Config& config, std::size_t width) {
  const Config tower = config.child("vision_config").with_defaults(kDefaults);
  require_activation(tower, "hidden_activation", Activation::kGelu);
  if (tower.flag("standardize", false)) tower.refuse("`standardize`");
  DecoderShape shape = DecoderShape::read_sizes(tower);
  shape.scale = 1;
  shape.rope_table = axial_rope(
      shape.head_dim, tower.child("rope_parameters").number("rope_theta", 100), kColumnAxis);
  shape.rope_table.sections = 2;

  const std::size_t merged = tower.size("pooling_kernel_size", {.most = 16});
  const std::size_t tokens =
      config.child(kProcessorKey)
          .size("max_soft_tokens", {.fallback = 280, .most = 1120, .least = 70});
  // The longest picture is one row of squares.
  const std::size_t positions = tower.size("position_embedding_size", {.least = tokens * merged});

  const Scope w{"vision_tower"};
  Value x = builder.begin_vision_encoder({.patch_pixels = tower.size("patch_size", {.most = 64}),
                                          .order = patch_order(tower),
                                          .merged = merged,
                                          .most_patches = tokens * merged * merged});
  x = linear(x, w / "patch_embedder.input_proj", {shape.width});
  x = plus_gathered_positions(x, w / "patch_embedder.position_embedding_table", positions,
                              ops::GridPositionEmbedding::Kind::kColumnPlusRow);
  const bool is_clipped = tower.flag("use_clipped_linears", false);
  for (std::size_t index = 0; index < shape.layers; ++index)
    x = tower_layer(x, w / "encoder.layers" / index, shape, is_clipped);
  x = average_squares(x, merged) * std::sqrt(static_cast<float>(shape.width));
  output(linear(weightless_rms_norm(x, shape.norm), {"multi_modal_projector.embedding_projection"},
                {width}));

  if (config.has("audio_config")) build_gemma4_sound_tower(builder, config, width);
}

}  // namespace sedum
