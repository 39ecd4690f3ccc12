// Gemma 4's sound tower: a Conformer whose attention and convolutions look only a little way back.
// It gives a token for each 40 ms.
#include <cmath>
#include <numbers>

#include "graph/encoder_functions.h"
#include "models/families.h"
#include "nn/decoder.h"
#include "nn/encoder.h"

namespace sedum {
namespace {

constexpr std::string_view kDefaults = R"({
  "hidden_size": 1024, "num_hidden_layers": 12, "num_attention_heads": 8,
  "subsampling_conv_channels": [128, 32], "conv_kernel_size": 5, "residual_weight": 0.5,
  "attention_chunk_size": 12, "attention_context_left": 13, "attention_logit_cap": 50,
  "use_clipped_linears": true, "rms_norm_eps": 1e-6, "output_proj_dims": 1536})";
constexpr AudioConfig kSound{.decoding = SpeechDecoding::kChat,
                             .spectrum = Spectrum::kMagnitudes,
                             .bins = 128,
                             .frames_in_row = 4,
                             .most_rows = 750};
constexpr Norm kFixedNorm{.epsilon = 1e-6F};  // Some norms do not read the config.

struct Conformer {
  const Config& config;
  Norm norm{config.number("rms_norm_eps")};

  Value project(Value x, const Scope& w, std::size_t outputs) const {
    return clipped_linear(x, w, outputs, config.flag("use_clipped_linears", true));
  }

  Value subsample(Value x, const Scope& w) const {
    const std::vector<float> listed = config.numbers("subsampling_conv_channels");
    ops::DenseSubsample op{.input = x.node, .epsilon = norm.epsilon};
    x.builder->require(listed.size() == op.layers.size(), "the sound tower needs two convolutions");
    std::size_t depth = 1;
    for (std::size_t index = 0; index < std::min(listed.size(), op.layers.size()); ++index) {
      const Scope layer = w / formatted("layer{}", index);
      const auto channels = static_cast<std::size_t>(std::min(listed[index], 1024.0F));
      op.layers[index] = {x.builder->taps(layer / "conv", 9 * depth, channels),
                          x.builder->vector(layer / "norm.weight", channels)};
      depth = channels;
    }
    x = x.builder->add(op, x.columns / 4 * depth, 1);
    return linear(x, w / "input_proj_linear", {config.size("hidden_size", {.least = 4})});
  }

  Value feed_forward(Value x, const Scope& w) const {
    Value y =
        project(rms_norm(x, w / "pre_layer_norm", kFixedNorm), w / "ffw_layer_1", 4 * x.columns);
    y = project(activate(y, Activation::kSilu), w / "ffw_layer_2", x.columns);
    return x + rms_norm(y, w / "post_layer_norm", kFixedNorm) * config.number("residual_weight");
  }

  Value attention(Value x, const Scope& w) const {
    Builder& builder = *x.builder;
    const Heads heads = heads_across(x.columns, config.size("num_attention_heads"));
    builder.require(divides(heads.head_dim, x.columns), "the sound tower's heads do not fit it");
    const std::size_t window = config.size("attention_chunk_size", {.most = 256});
    const Value distances = builder.add(ops::DistanceSinusoids{window}, x.columns);
    const ops::LocalAttention op{
        .queries = project(x, w / "q_proj", x.columns).node,
        .keys = project(x, w / "k_proj", x.columns).node,
        .values = project(x, w / "v_proj", x.columns).node,
        .distance_keys = linear(distances, w / "relative_k_proj", {x.columns}).node,
        .query_factors =
            builder.vector(w / "per_dim_scale", heads.head_dim, Origin::Change::kSoftplus),
        .window = window,
        .query_scale = heads.scale * std::numbers::log2e_v<float>,
        .key_scale = std::log2(1 + std::numbers::e_v<float>),
        .soft_cap = config.number("attention_logit_cap")};
    return project(builder.add(op, x.columns), w / "post", x.columns);
  }

  Value convolution(Value x, const Scope& w) const {
    const std::size_t width = x.columns;
    Value y = project(rms_norm(x, w / "pre_layer_norm", norm), w / "linear_start", 2 * width);
    const Value gate = activate(columns_of(y, width, width), Activation::kSigmoid);
    y = depthwise_conv(columns_of(y, 0, width) * gate, w / "depthwise_conv1d",
                       {.taps = config.size("conv_kernel_size")}, Reach::kCausal);
    y = activate(rms_norm(y, w / "conv_norm", norm), Activation::kSilu);
    return x + project(y, w / "linear_end", width);
  }

  Value layer(Value x, const Scope& w) const {
    x = feed_forward(x, w / "feed_forward1");
    const Value y = attention(rms_norm(x, w / "norm_pre_attn", kFixedNorm), w / "self_attn");
    x = x + rms_norm(y, w / "norm_post_attn", kFixedNorm);
    x = feed_forward(convolution(x, w / "lconv1d"), w / "feed_forward2");
    return rms_norm(x, w / "norm_out", kFixedNorm);
  }
};

// The frames are made one way, so any other settings are refused.
void check_features(const Config& features) {
  constexpr std::pair<const char*, float> kSettings[] = {
      {"feature_size", 128}, {"sampling_rate", 16000}, {"frame_length", 320},   {"hop_length", 160},
      {"fft_length", 512},   {"min_frequency", 0},     {"max_frequency", 8000}, {"preemphasis", 0},
      {"mel_floor", 1e-3F},  {"input_scale_factor", 1}};
  for (const auto& [key, value] : kSettings) {
    if (features.has(key) && features.number_or_zero(key) != value)
      features.refuse(formatted("sound with a `{}` other than {}", key, value));
  }
  if (features.has("per_bin_mean") || features.has("per_bin_stddev"))
    features.refuse("sound with `per_bin_mean` or `per_bin_stddev`");
}

}  // namespace

void build_gemma4_sound_tower(ModelBuilder& builder, const Config& whole, std::size_t width) {
  const Config config = whole.child("audio_config").with_defaults(kDefaults);
  check_features(whole.child(kProcessorKey).child("feature_extractor"));
  require_activation(config, "hidden_act", Activation::kSilu);
  if (config.number_or_zero("attention_context_right") != 0 ||
      config.size("attention_context_left") != config.size("attention_chunk_size") + 1) {
    config.refuse("a sound tower that sees other than one chunk back");
  }

  const Scope w{"audio_tower"};
  const Conformer conformer{config};
  Value x = conformer.subsample(builder.begin_sound_tower(kSound), w / "subsample_conv_projection");
  const std::size_t layers = config.size("num_hidden_layers", {.most = kMaxEncoderLayers});
  for (std::size_t index = 0; index < layers; ++index) x = conformer.layer(x, w / "layers" / index);
  x = linear(x, w / "output_proj", {config.size("output_proj_dims"), true});
  output(linear(weightless_rms_norm(x, conformer.norm), w / "embedding_projection", {width}));
}

}  // namespace sedum
