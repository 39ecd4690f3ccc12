// LFM2 and LFM2.5: most layers have a gated short convolution in place of attention. In
// LFM2-MoE, all but the first few MLPs are mixtures of experts.
#include <algorithm>

#include "base/bytes.h"
#include "models/families.h"
#include "nn/shared_blocks.h"

namespace sedum {
namespace {

constexpr std::string_view kDefaults = R"({
  "num_key_value_heads": 8, "max_position_embeddings": 128000, "tie_word_embeddings": true,
  "rope_theta": 1e6, "block_ffn_dim_multiplier": 1, "intermediate_size": 12288})";

std::size_t hidden_width(const Config& config, std::size_t stated) {
  const std::size_t width = config.size("block_ff_dim", {.fallback = stated});
  if (!config.flag("block_auto_adjust_ff_dim", true)) return width;
  const std::size_t reduced = 2 * width / 3;
  if (!config.has("block_ffn_dim_multiplier")) return reduced;
  const double multiplied =
      config.number("block_ffn_dim_multiplier") * static_cast<double>(reduced);
  return round_up(static_cast<std::size_t>(std::min(multiplied, 1e9)),
                  config.size("block_multiple_of", {.fallback = 256}));
}

constexpr AttentionNames kAttention{
    .query_norm = "q_layernorm", .key_norm = "k_layernorm", .output = "out_proj"};

Value sparse_mlp(Value x, Scope w, const Config& config) {
  Experts experts{read_routing(config), config.size("moe_intermediate_size"), kLfmMlp};
  experts.routing.scores = Routing::Scores::kSigmoid;
  experts.routing.normalises = config.flag("norm_topk_prob", true);
  experts.routing.scale = config.number("routed_scaling_factor", 1);
  std::optional<Scope> bias;
  if (config.flag("use_expert_bias", true)) bias = w / "expert_bias";
  return mixture_of_experts(x, linear(x, w / "gate", {experts.routing.experts}), w / "experts",
                            experts, bias);
}

}  // namespace

void build_lfm2(ModelBuilder& builder, const Config& given) {
  const Config config = given.with_defaults(kDefaults);
  DecoderShape shape = DecoderShape::read(config);
  shape.norm.epsilon = config.number("norm_eps", 1e-5F);
  const bool is_sparse = config.text("model_type") == "lfm2_moe";
  const std::size_t dense_layers =
      is_sparse ? config.size("num_dense_layers", {.fallback = 2, .least = 0}) : shape.layers;
  const Linear hidden{is_sparse ? shape.mlp_width : hidden_width(config, shape.mlp_width)};
  const Convolution convolution{.taps = config.size("conv_L_cache", {.fallback = 3}),
                                .bias = config.flag("conv_bias", false)};
  const std::vector<float> listed = config.numbers("full_attn_idxs");
  const std::vector<bool> attends =
      full_attention_layers(config, shape.layers, "conv", [&](std::size_t index) {
        return !config.has("full_attn_idxs") ||
               std::ranges::count(listed, static_cast<float>(index)) > 0;
      });

  Value x = embed_tokens(builder, config, shape);
  for (std::size_t index = 0; index < shape.layers; ++index) {
    const Scope w = layer_scope(index);
    Value normed = rms_norm(x, w / "operator_norm", shape.norm);
    x = x + (attends[index] ? self_attention(normed, w / "self_attn", shape, kAttention)
                            : short_convolution(normed, w / "conv", convolution));
    normed = rms_norm(x, w / "ffn_norm", shape.norm);
    const Scope mlp = w / "feed_forward";
    x = x + (index < dense_layers ? gated_mlp(normed, mlp, hidden, Activation::kSilu, kLfmMlp)
                                  : sparse_mlp(normed, mlp, config));
    builder.end_layer(x);
  }
  end_decoder(builder, rms_norm(x, {"model.embedding_norm"}, shape.norm), config);
}

}  // namespace sedum
