// The vision families that are SigLIP and a projector, in front of a text family's decoder.
#include <cmath>

#include "graph/encoder_functions.h"
#include "models/families.h"
#include "nn/encoder.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxSide = 128;
constexpr std::size_t kMaxTilePatches = 1 << 14;
constexpr std::size_t kMaxMerged = 16;
constexpr const char* kProjector = "multi_modal_projector";

struct Tower {
  std::size_t merged;            // As in VisionConfig.
  std::size_t most_patches = 0;  // Set for SigLIP 2, whose tiles keep their own shape.
  bool is_bidirectional = false;
};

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

// The config's `vision_config`, with Transformers' defaults.
Config tower_config(const Config& config) {
  return config.child("vision_config").with_defaults(R"({
    "hidden_size": 768, "intermediate_size": 3072, "num_hidden_layers": 12,
    "num_attention_heads": 12, "image_size": 224, "patch_size": 16, "num_channels": 3,
    "hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6})");
}

// Patches along a side of the grid that positions were learned on.
std::size_t learned_side(const Config& tower) {
  const std::size_t pixels = patch_pixels(tower);
  return tower.size("image_size", {.most = kMaxSide * pixels, .least = pixels}) / pixels;
}

// SigLIP's transformer over patches. It gives a row for each, after the last norm.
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
       .order = is_flexible ? patch_order(config) : PatchOrder::kChannelsFirst,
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

}  // namespace

void build_smolvlm_tower(ModelBuilder& builder, const Config& config, std::size_t width) {
  const Config tower = config.child("vision_config").with_defaults(R"({
    "hidden_size": 1152, "intermediate_size": 3072, "num_hidden_layers": 12,
    "num_attention_heads": 16, "image_size": 224, "patch_size": 32, "num_channels": 3,
    "hidden_act": "gelu_pytorch_tanh", "layer_norm_eps": 1e-6})");
  const std::size_t merged = config.size("scale_factor", {.fallback = 2, .most = kMaxMerged});
  const Value x = concatenate_squares(siglip(builder, tower, {.merged = merged}), merged);
  output(linear(x, Scope{kProjector} / "modality_projection.proj", {width}));
}

void build_lfm2_tower(ModelBuilder& builder, const Config& config, std::size_t width) {
  const Scope w{kProjector};
  const bool bias = config.flag("projector_bias", true);
  const std::size_t merged = config.size("downsample_factor", {.fallback = 2, .most = kMaxMerged});
  Value x =
      siglip(builder, tower_config(config), {.merged = merged, .most_patches = kMaxTilePatches});
  x = concatenate_squares(x, merged);
  if (config.flag("projector_use_layernorm", true)) x = layer_norm(x, w / "layer_norm");
  x = linear(x, w / "linear_1", {config.size("projector_hidden_size", {.fallback = 2560}), bias});
  x = activate(x, read_activation(config, "projector_hidden_act"));
  output(linear(x, w / "linear_2", {width, bias}));
}

void build_gemma3_tower(ModelBuilder& builder, const Config& config, std::size_t width) {
  const Scope w{kProjector};
  const Config tower = tower_config(config);
  const std::size_t side = learned_side(tower);
  const auto tokens_across = static_cast<std::size_t>(
      std::sqrt(config.size("mm_tokens_per_image", {.fallback = 256, .most = side * side})));
  const std::size_t merged = std::max<std::size_t>(side / tokens_across, 1);
  Value x = siglip(builder, tower, {.merged = merged, .is_bidirectional = true});
  x = average_squares(x, merged);
  x = rms_norm(x, w / "mm_soft_emb_norm",
               {.epsilon = tower.number("layer_norm_eps"), .plus_one = true});
  output(times_matrix(x, w / "mm_input_projection_weight", width));
}

}  // namespace sedum
