// The vision families. Each is SigLIP and a projector, in front of a text family's decoder.
#include <cmath>

#include "graph/encoder_functions.h"
#include "models/families.h"
#include "nn/encoder.h"
#include "nn/siglip.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxMerged = 16;
constexpr const char* kProjector = "multi_modal_projector";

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
