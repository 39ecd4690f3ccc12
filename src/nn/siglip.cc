#include "nn/siglip.h"

#include <cmath>

#include "graph/encoder_functions.h"
#include "nn/decoder.h"
#include "nn/encoder.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxSide = 128;

std::size_t patch_pixels(const Config& tower) { return tower.size("patch_size", {.most = 64}); }

Value tower_layer(Value x, const Scope& w, const EncoderShape& shape) {
  const auto project = [&](Value y, const char* name) {
    return linear(y, w / "self_attn" / name, shape.square());
  };
  Value y = layer_norm(x, w / "layer_norm1", shape.epsilon);
  const Value q = project(y, "q_proj");
  const Value k = project(y, "k_proj");
  const Value v = project(y, "v_proj");
  x = x + project(bidirectional_attention(q, k, v, w / "self_attn", shape.heads), "out_proj");
  y = linear(layer_norm(x, w / "layer_norm2", shape.epsilon), w / "mlp.fc1", shape.hidden);
  return x + linear(activate(y, shape.activation), w / "mlp.fc2", shape.square());
}

}  // namespace

Config tower_config(const Config& config) {
  return config.child("vision_config").with_defaults(R"({
    "hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12,
    "num_attention_heads": 12, "image_size": 224, "patch_size": 16, "num_channels": 3,
    "hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6})");
}

std::size_t learned_side(const Config& tower) {
  const std::size_t pixels = patch_pixels(tower);
  return tower.size("image_size", {.most = kMaxSide * pixels, .least = pixels}) / pixels;
}

Value siglip(ModelBuilder& builder, const Config& config, Tower tower) {
  if (config.size("num_channels") != 3) config.refuse("a tower without 3 colour channels");
  const EncoderShape shape = EncoderShape::read(config);
  const bool is_flexible = tower.most_patches != 0;
  const std::size_t side = is_flexible
                               ? static_cast<std::size_t>(std::sqrt(config.size(
                                     "num_patches", {.fallback = 256, .most = kMaxTilePatches})))
                               : learned_side(config);
  builder.require(is_flexible || side % tower.merged == 0,
                  formatted("{} patches to a side cannot be merged in {}s", side, tower.merged));

  const Scope w{"vision_tower"};
  builder.ignore("vision_tower.head.");
  Value x = builder.begin_vision_encoder(
      {.patch_pixels = patch_pixels(config),
       .order = is_flexible ? PatchOrder::kChannelsLast : PatchOrder::kChannelsFirst,
       .merged = tower.merged,
       .grid = is_flexible ? Grid{} : Grid{side, side},
       .most_patches = is_flexible ? tower.most_patches : side * side,
       .is_bidirectional = tower.is_bidirectional});
  x = linear(x, w / "embeddings.patch_embedding", shape.square());
  x = plus_grid_positions(x, w / "embeddings.position_embedding", side);
  for (std::size_t index = 0; index < shape.layers; ++index)
    x = tower_layer(x, w / "encoder.layers" / index, shape);
  return layer_norm(x, w / "post_layernorm", shape.epsilon);
}

}  // namespace sedum
