// LFM2 and LFM2.5: most layers have a gated short convolution in place of attention.
#include <algorithm>

#include "base/bytes.h"
#include "models/families.h"
#include "nn/decoder.h"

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

Value short_convolution(Value x, Scope w, Convolution shape) {
  const std::size_t width = x.columns;
  const auto third = [&](std::size_t index) {
    return linear(x, w / "in_proj", {width, shape.bias, {index * width, width, 3 * width}});
  };
  const Value before = third(0);
  const Value after = third(1);
  const Value y = gated_causal_conv(third(2), before, after, w / "conv", shape);
  return linear(y, w / "out_proj", {width, shape.bias});
}

Value mlp(Value x, Scope w, Linear hidden) {
  const Value gate = linear(x, w / "w1", hidden);
  const Value up = linear(x, w / "w3", hidden);
  return linear(activate(gate, Activation::kSilu) * up, w / "w2", {.outputs = x.columns});
}

}  // namespace

void build_lfm2(ModelBuilder& builder, const Config& given) {
  const Config config = given.with_defaults(kDefaults);
  DecoderShape shape = DecoderShape::read(config);
  shape.norm.epsilon = config.number("norm_eps", 1e-5F);
  const Linear hidden{.outputs = hidden_width(config, shape.mlp_width)};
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
    const Value normed = rms_norm(x, w / "operator_norm", shape.norm);
    x = x + (attends[index] ? self_attention(normed, w / "self_attn", shape, kAttention)
                            : short_convolution(normed, w / "conv", convolution));
    x = x + mlp(rms_norm(x, w / "ffn_norm", shape.norm), w / "feed_forward", hidden);
    builder.end_layer(x);
  }
  end_decoder(builder, rms_norm(x, {"model.embedding_norm"}, shape.norm), config);
}

}  // namespace sedum
