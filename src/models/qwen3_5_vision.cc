// Qwen3.5's vision tower. It takes a picture whole, at about its own size, with both learned
// positions and RoPE by row and column, and then merges squares of patches with an MLP.
#include <cmath>

#include "graph/encoder_functions.h"
#include "models/families.h"
#include "nn/encoder.h"

namespace sedum {
namespace {

constexpr std::string_view kDefaults = R"({
  "depth": 27, "hidden_size": 1152, "intermediate_size": 4304, "num_heads": 16,
  "hidden_act": "gelu_pytorch_tanh", "patch_size": 16, "spatial_merge_size": 2,
  "temporal_patch_size": 2, "num_position_embeddings": 2304})";
constexpr float kEpsilon = 1e-6F;
// The published settings allow 16,384, so that a phone's photo would take minutes.
constexpr std::size_t kMostTokens = 2048;

Value block(Value x, const Scope& w, const Config& tower) {
  const std::size_t width = x.columns;
  const Heads heads = heads_across(width, tower.size("num_heads"));
  const RopeTable table = axial_rope(
      heads.head_dim, tower.child("rope_parameters").number("rope_theta", 10000), kRowAxis);
  Value y = layer_norm(x, w / "norm1", kEpsilon);
  const auto third = [&](std::size_t index) {
    return linear(y, w / "attn.qkv", {width, true, {index * width, width, 3 * width}});
  };
  Value q = third(0);
  Value k = third(1);
  const Value v = third(2);
  q = rope(q, heads.head_dim, table);
  k = rope(k, heads.head_dim, table);
  x = x +
      linear(bidirectional_attention(q, k, v, w / "attn", heads), w / "attn.proj", {width, true});
  y = linear(layer_norm(x, w / "norm2", kEpsilon), w / "mlp.linear_fc1",
             {tower.size("intermediate_size"), true});
  y = activate(y, read_activation(tower, "hidden_act"));
  return x + linear(y, w / "mlp.linear_fc2", {width, true});
}

}  // namespace

void build_qwen3_5_tower(ModelBuilder& builder, const Config& config, std::size_t width) {
  const Config tower = config.child("vision_config").with_defaults(kDefaults);
  if (!tower.numbers("deepstack_visual_indexes").empty()) tower.refuse("DeepStack");
  const std::size_t merged = tower.size("spatial_merge_size", {.most = 4});
  // GGUF has the weights for the two frames as two tensors.
  const bool has_frames_apart = tower.flag("frames_apart", false);

  const Scope w{"vision_tower"};
  const Value patches = builder.begin_vision_encoder(
      {.patch_pixels = tower.size("patch_size", {.most = 64}),
       .order = PatchOrder::kChannelsFirst,
       .merged = merged,
       .most_patches = kMostTokens * merged * merged,
       .has_grid_rope = true,
       .frames = has_frames_apart ? 1 : tower.size("temporal_patch_size", {.most = 4})});
  Value x = linear(patches, w / "patch_embed.proj", {tower.size("hidden_size"), true});
  if (has_frames_apart) x = x + linear(patches, w / "patch_embed.second_frame", {x.columns});
  const auto side = static_cast<std::size_t>(std::sqrt(tower.size("num_position_embeddings")));
  x = plus_gathered_positions(x, w / "pos_embed.weight", side,
                              ops::GridPositionEmbedding::Kind::kInterpolated);
  const std::size_t layers = tower.size("depth", {.most = kMaxEncoderLayers});
  for (std::size_t index = 0; index < layers; ++index) x = block(x, w / "blocks" / index, tower);

  x = concatenate_squares(layer_norm(x, w / "merger.norm", kEpsilon), merged);
  x = activate(linear(x, w / "merger.linear_fc1", {x.columns, true}), Activation::kExactGelu);
  output(linear(x, w / "merger.linear_fc2", {width, true}));
}

}  // namespace sedum
