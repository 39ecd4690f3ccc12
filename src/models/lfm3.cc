// LFM3: short convolutions alternate with attention, which is in turn global and windowed, and has
// a gate for each head. Each block is normalised both before and after.
#include "models/families.h"
#include "nn/shared_blocks.h"

namespace sedum {
namespace {

constexpr std::string_view kDefaults = R"({
  "num_key_value_heads": 4, "head_dim": 128, "max_position_embeddings": 128000,
  "tie_word_embeddings": true, "conv_L_cache": 7, "sliding_window": 256, "rope_theta": 1e6,
  "rope_parameters": {
    "sliding_attention": {"rope_theta": 1e4},
    "full_attention": {"rope_type": "proportional", "partial_rotary_factor": 0.5}}})";

Value gated_attention(Value x, Scope w, const DecoderShape& shape, bool has_gate) {
  if (!has_gate) return self_attention(x, w, shape, kWithQkNorm);
  const Value gate = activate(linear(x, w / "gate_proj", {shape.heads}), Activation::kSigmoid);
  const Value y = attend(x, w, shape, kWithQkNorm);
  return linear(y * repeat_columns(gate, y.columns), w / "o_proj", shape.output());
}

std::string usual_layer_type(std::size_t index) {
  if (index % 4 == 2) return "full_attention";
  return index % 4 == 0 && index > 0 ? "sliding_attention" : "conv";
}

}  // namespace

void build_lfm3(ModelBuilder& builder, const Config& given) {
  const Config config = given.with_defaults(kDefaults);
  DecoderShape shape = DecoderShape::read_sizes(config);
  shape.norm.epsilon = config.number("norm_eps", 1e-5F);
  const Convolution convolution{.taps = config.size("conv_L_cache"),
                                .bias = config.flag("conv_bias", false)};
  const std::vector<std::string> types = config.texts("layer_types");
  builder.require(types.empty() || types.size() == shape.layers,
                  "`layer_types` must have one entry for each layer");

  const auto mix = [&](Value x, const Scope& w, const std::string& type) {
    if (type == "conv") return short_convolution(x, w / "conv", convolution);
    if (type != "full_attention" && type != "sliding_attention")
      config.refuse(formatted("the layer type `{}`", type));
    DecoderShape own = shape;
    if (type == "sliding_attention") own.window = config.size("sliding_window");
    own.rope_table = read_rope(config, config.child("rope_parameters").child(type), own.head_dim);
    return gated_attention(x, w / "self_attn", own, config.flag("use_attention_gate", true));
  };
  const auto normed_after = [&](Value y, const Scope& w) {
    return config.flag("use_sandwich_norm", true) ? rms_norm(y, w, shape.norm) : y;
  };

  Value x = embed_tokens(builder, config, shape);
  for (std::size_t index = 0; index < shape.layers; ++index) {
    const Scope w = layer_scope(index);
    Value y = rms_norm(x, w / "operator_norm", shape.norm);
    y = mix(y, w, index < types.size() ? types[index] : usual_layer_type(index));
    x = x + normed_after(y, w / "post_operator_norm");
    y = rms_norm(x, w / "ffn_norm", shape.norm);
    y = gated_mlp(y, w / "feed_forward", {shape.mlp_width}, Activation::kSilu, kLfmMlp);
    x = x + normed_after(y, w / "post_ffn_norm");
    builder.end_layer(x);
  }
  end_decoder(builder, rms_norm(x, {"model.embedding_norm"}, shape.norm), config);
}

}  // namespace sedum
