// Parakeet, and Nemotron's streaming form of it: a FastConformer encoder that gives a row every
// 80 ms, and after it either a CTC head or a transducer.
#include "graph/encoder_functions.h"
#include "models/families.h"
#include "nn/encoder.h"
#include "nn/transducer.h"

namespace sedum {
namespace {

constexpr std::size_t kMostFrames = 3072;  // It was trained on clips shorter than this.

struct Conformer {
  std::size_t mlp_width;
  Heads heads;
  bool bias;
  Convolution convolution;
  std::size_t longest_chunk;       // If it streams.
  std::optional<Value> positions;  // If it does not.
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
  const Value by_distance = plus_heads(q, w / "bias_v");
  const Scope distances = w / "relative_k_proj";
  if (!shape.positions) {
    const Value mixed =
        chunk_attention({content, by_distance, k, v}, distances, shape.heads, shape.longest_chunk);
    return linear(mixed, w / "o_proj", square);
  }
  const ops::RelativeTerms terms{by_distance.node,
                                 linear(*shape.positions, distances, {x.columns}).node};
  return linear(bidirectional_attention(content, k, v, w, shape.heads, {.relative = terms}),
                w / "o_proj", square);
}

Value convolution_module(Value x, Scope w, Convolution shape, bool streams) {
  const std::size_t width = x.columns;
  const auto half = [&](std::size_t index) {
    return linear(x, w / "pointwise_conv1", {width, shape.bias, {index * width, width, 2 * width}});
  };
  const Value gates = half(1);
  const Value values = half(0);
  x = depthwise_conv(activate(gates, Activation::kSigmoid) * values, w / "depthwise_conv", shape,
                     streams ? Reach::kStream : Reach::kBothWays);
  x = activate(streams ? layer_norm(x, w / "norm") : batch_norm(x, w / "norm"), Activation::kSilu);
  return linear(x, w / "pointwise_conv2", {width, shape.bias});
}

Value block(Value x, Scope w, const Conformer& shape) {
  x = x + half_feed_forward(layer_norm(x, w / "norm_feed_forward1"), w / "feed_forward1", shape);
  x = x + self_attention(layer_norm(x, w / "norm_self_att"), w / "self_attn", shape);
  x = x + convolution_module(layer_norm(x, w / "norm_conv"), w / "conv", shape.convolution,
                             shape.longest_chunk > 0);
  x = x + half_feed_forward(layer_norm(x, w / "norm_feed_forward2"), w / "feed_forward2", shape);
  return layer_norm(x, w / "norm_out");
}

std::vector<Scope> subsampling_layers(const AudioConfig& audio) {
  const Scope w{"encoder.subsampling"};
  const Scope list = w / "layers";
  std::vector<Scope> layers{audio.streams() ? w / "conv_in" : list / std::size_t{0}};
  for (std::size_t left = audio.frames_in_row / 2, stage = 0; left > 1; left /= 2, ++stage) {
    layers.push_back(audio.streams() ? list / stage / "depthwise_conv" : list / (3 * stage + 2));
    layers.push_back(audio.streams() ? list / stage / "pointwise_conv" : list / (3 * stage + 3));
  }
  return layers;
}

// `audio` says how its rows are decoded, and whether it streams.
Value encode(ModelBuilder& builder, const Config& config, AudioConfig audio) {
  const Config encoder = config.child("encoder_config");
  const auto size_or = [&](const char* key, std::size_t fallback) {
    return encoder.size(key, {.fallback = fallback, .most = 1 << 16});
  };
  const std::size_t width = size_or("hidden_size", 1024);
  const std::size_t heads = size_or("num_attention_heads", 8);
  if (size_or("num_key_value_heads", heads) != heads) encoder.refuse("`num_key_value_heads`");
  if (size_or("subsampling_conv_kernel_size", 3) != 3)
    encoder.refuse("`subsampling_conv_kernel_size`");
  if (size_or("subsampling_conv_stride", 2) != 2) encoder.refuse("`subsampling_conv_stride`");
  if (encoder.text("hidden_act", "silu") != "silu") encoder.refuse("`hidden_act`");

  audio.spectrum = audio.streams() ? Spectrum::kLogarithms : Spectrum::kStandardised;
  audio.bins = mel_bins(encoder);
  audio.frames_in_row = encoder.size("subsampling_factor", {.fallback = 8, .most = 16});
  audio.most_rows = kMostFrames / audio.frames_in_row;
  Value x = subsample(builder.begin_audio_encoder(audio), subsampling_layers(audio),
                      encoder.size("subsampling_conv_channels", {.fallback = 256, .most = 1024}),
                      audio.streams() ? Reach::kStream : Reach::kBothWays);
  x = linear(x, {"encoder.subsampling.linear"}, {width, true});
  if (encoder.flag("scale_input", true)) x = x * std::sqrt(static_cast<float>(width));

  Conformer shape{
      .mlp_width = size_or("intermediate_size", 4096),
      .heads = heads_across(width, heads),
      .bias = encoder.flag("attention_bias", true),
      .convolution = {size_or("conv_kernel_size", 9), encoder.flag("convolution_bias", true)},
      .longest_chunk = audio.longest_chunk};
  if (audio.streams()) {
    shape.heads.window =
        encoder.size("sliding_window", {.fallback = 71, .most = 256, .least = 2}) - 1;
  } else {
    shape.positions = relative_positions(builder, width);
  }
  const std::size_t layers =
      encoder.size("num_hidden_layers", {.fallback = 24, .most = kMaxEncoderLayers});
  builder.task.layers = layers;
  for (std::size_t index = 0; index < layers; ++index)
    x = block(x, Scope{"encoder.layers"} / index, shape);
  return x;
}

void build_with_transducer(ModelBuilder& builder, const Config& config, std::size_t longest_chunk) {
  const Value encoded = encode(builder, config,
                               {.decoding = SpeechDecoding::kTransducer,
                                .longest_chunk = longest_chunk,
                                .transducer = read_transducer(config)});
  add_transducer(builder, config, encoded);
}

}  // namespace

void build_parakeet_ctc(ModelBuilder& builder, const Config& config) {
  const std::size_t vocabulary = config.size("vocab_size");
  if (config.size("pad_token_id", {.least = 0}) != vocabulary - 1)
    config.refuse("a blank (`pad_token_id`) that is not the last token");
  logits(encode(builder, config, {.decoding = SpeechDecoding::kCtc}), {"ctc_head"},
         {.outputs = vocabulary, .bias = true});
}

void build_parakeet_rnnt(ModelBuilder& builder, const Config& config) {
  build_with_transducer(builder, config, /*longest_chunk=*/0);
}

void build_parakeet_tdt(ModelBuilder& builder, const Config& config) {
  build_parakeet_rnnt(builder, config.with_defaults(R"({"durations": [0, 1, 2, 3, 4]})"));
}

void build_nemotron_streaming(ModelBuilder& builder, const Config& config) {
  const std::size_t lookahead = config.child("encoder_config")
                                    .size("default_num_lookahead_tokens",
                                          {.fallback = 13, .most = kMaxChunkRows - 1, .least = 0});
  build_with_transducer(builder, config, lookahead + 1);
}

}  // namespace sedum
