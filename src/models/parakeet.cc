// Parakeet-CTC: a FastConformer encoder that gives a token, or a blank, every 80 ms.
#include "graph/encoder_functions.h"
#include "models/families.h"
#include "nn/encoder.h"

namespace sedum {
namespace {

constexpr std::size_t kMostFrames = 3072;  // It was trained on clips shorter than this.

struct Conformer {
  std::size_t mlp_width;
  Heads heads;
  bool bias;
  Convolution convolution;
  Value positions;
};

Value half_feed_forward(Value x, Scope w, const Conformer& shape) {
  const Value hidden = linear(x, w / "linear1", {shape.mlp_width, shape.bias});
  return linear(activate(hidden, Activation::kSilu), w / "linear2", {x.columns, shape.bias}) * 0.5F;
}

Value self_attention(Value x, Scope w, const Conformer& shape) {
  const Linear square{x.columns, shape.bias};
  const Value q = linear(x, w / "q_proj", square);
  const Value k = linear(x, w / "k_proj", square);
  const Value v = linear(x, w / "v_proj", square);
  const Value content = plus_heads(q, w / "bias_u");
  const ops::RelativeTerms terms{plus_heads(q, w / "bias_v").node,
                                 linear(shape.positions, w / "relative_k_proj", {x.columns}).node};
  return linear(bidirectional_attention(content, k, v, w, shape.heads, {.relative = terms}),
                w / "o_proj", square);
}

Value convolution_module(Value x, Scope w, Convolution shape) {
  const std::size_t width = x.columns;
  const auto half = [&](std::size_t index) {
    return linear(x, w / "pointwise_conv1", {width, shape.bias, {index * width, width, 2 * width}});
  };
  const Value gates = half(1);
  const Value values = half(0);
  x = depthwise_conv(activate(gates, Activation::kSigmoid) * values, w / "depthwise_conv", shape);
  x = activate(batch_norm(x, w / "norm"), Activation::kSilu);
  return linear(x, w / "pointwise_conv2", {width, shape.bias});
}

Value block(Value x, Scope w, const Conformer& shape) {
  x = x + half_feed_forward(layer_norm(x, w / "norm_feed_forward1"), w / "feed_forward1", shape);
  x = x + self_attention(layer_norm(x, w / "norm_self_att"), w / "self_attn", shape);
  x = x + convolution_module(layer_norm(x, w / "norm_conv"), w / "conv", shape.convolution);
  x = x + half_feed_forward(layer_norm(x, w / "norm_feed_forward2"), w / "feed_forward2", shape);
  return layer_norm(x, w / "norm_out");
}

}  // namespace

void build_parakeet(ModelBuilder& builder, const Config& config) {
  const Config encoder = config.child("encoder_config");
  const auto size_or = [&](const char* key, std::size_t fallback) {
    return encoder.size(key, {.fallback = fallback, .most = 1 << 16});
  };
  const std::size_t width = size_or("hidden_size", 1024);
  const std::size_t heads = size_or("num_attention_heads", 8);
  const std::size_t vocabulary = config.size("vocab_size");
  if (size_or("num_key_value_heads", heads) != heads) encoder.refuse("`num_key_value_heads`");
  if (size_or("subsampling_conv_kernel_size", 3) != 3)
    encoder.refuse("`subsampling_conv_kernel_size`");
  if (size_or("subsampling_conv_stride", 2) != 2) encoder.refuse("`subsampling_conv_stride`");
  if (encoder.text("hidden_act", "silu") != "silu") encoder.refuse("`hidden_act`");
  if (config.size("pad_token_id", {.least = 0}) != vocabulary - 1) {
    config.refuse("a blank (`pad_token_id`) that is not the last token");
  }

  const std::size_t factor = encoder.size("subsampling_factor", {.fallback = 8, .most = 16});
  Value x = builder.begin_audio_encoder({.decoding = SpeechDecoding::kCtc,
                                         .spectrum = Spectrum::kStandardised,
                                         .bins = mel_bins(encoder),
                                         .frames_in_row = factor,
                                         .most_rows = kMostFrames / factor});
  x = subsample(x, {"encoder.subsampling.layers"},
                encoder.size("subsampling_conv_channels", {.fallback = 256, .most = 1024}));
  x = linear(x, {"encoder.subsampling.linear"}, {width, true});
  if (encoder.flag("scale_input", true)) x = x * std::sqrt(static_cast<float>(width));

  const Conformer shape{
      .mlp_width = size_or("intermediate_size", 4096),
      .heads = heads_across(width, heads),
      .bias = encoder.flag("attention_bias", true),
      .convolution = {size_or("conv_kernel_size", 9), encoder.flag("convolution_bias", true)},
      .positions = relative_positions(builder, width)};
  const std::size_t layers =
      encoder.size("num_hidden_layers", {.fallback = 24, .most = kMaxEncoderLayers});
  builder.task.layers = layers;
  for (std::size_t index = 0; index < layers; ++index)
    x = block(x, Scope{"encoder.layers"} / index, shape);
  logits(x, {"ctc_head"}, {.outputs = vocabulary, .bias = true});
}

}  // namespace sedum
