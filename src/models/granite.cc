// Granite: a Llama with a constant factor on its embeddings, its attention scores, each block's
// result and its logits. Its MLPs may be mixtures of experts. Granite 4 adds an MLP that all tokens
// share, and its models without Mamba layers have only that.
#include "models/families.h"
#include "nn/decoder.h"

namespace sedum {
namespace {

using Mlp = std::function<Value(Value x, const Scope& layer)>;

void build(ModelBuilder& builder, const Config& config, DecoderShape shape, const Mlp& mlp) {
  shape.scale = config.number("attention_multiplier", 1);
  const float share = config.number("residual_multiplier", 1);

  Value x = embed_tokens(builder, config, shape, config.number("embedding_multiplier", 1));
  for (std::size_t index = 0; index < shape.layers; ++index) {
    const Scope w = layer_scope(index);
    const Value normed = rms_norm(x, w / "input_layernorm", shape.norm);
    x = x + self_attention(normed, w / "self_attn", shape) * share;
    x = x + mlp(rms_norm(x, w / "post_attention_layernorm", shape.norm), w) * share;
    builder.end_layer(x);
  }
  x = rms_norm(x, {"model.norm"}, shape.norm) * (1 / config.number("logits_scaling", 1));
  end_decoder(builder, x, config);
}

Value experts(Value x, const Scope& layer, const Config& config) {
  const Scope w = layer / "block_sparse_moe";
  const Routing routing = read_routing(config);
  return mixture_of_experts(x, linear(x, w / "router.layer", {routing.experts}), w / "experts",
                            {routing, config.size("intermediate_size")});
}

Value shared_mlp(Value x, const Scope& layer, std::size_t width) {
  const Scope w = layer / "shared_mlp";
  const Value gate =
      linear(x, w / "input_linear", {.outputs = width, .part = {0, width, 2 * width}});
  const Value up =
      linear(x, w / "input_linear", {.outputs = width, .part = {width, width, 2 * width}});
  return linear(activate(gate, Activation::kSilu) * up, w / "output_linear", {x.columns});
}

}  // namespace

void build_granite(ModelBuilder& builder, const Config& config) {
  const DecoderShape shape = DecoderShape::read(config);
  const Linear hidden{.outputs = shape.mlp_width, .bias = config.flag("mlp_bias", false)};
  build(builder, config, shape,
        [&](Value x, const Scope& layer) { return gated_mlp(x, layer / "mlp", hidden); });
}

void build_granite_moe(ModelBuilder& builder, const Config& config) {
  build(builder, config, DecoderShape::read(config),
        [&](Value x, const Scope& layer) { return experts(x, layer, config); });
}

void build_granite4(ModelBuilder& builder, const Config& config) {
  const std::vector<std::string> types = config.texts("layer_types");
  const auto attends = [](const std::string& type) {
    return type == "attention" || type == "full_attention";
  };
  if (types.empty() || !std::ranges::all_of(types, attends))
    config.refuse("a Granite with Mamba layers (`-h-` in its name)");
  DecoderShape shape = DecoderShape::read(config);
  if (config.text("position_embedding_type", "") != "rope") shape.rope_table = {};
  const bool has_experts = config.size("num_local_experts", {.least = 0}) > 0;
  build(builder, config, shape, [&](Value x, const Scope& layer) {
    const Value shared = shared_mlp(x, layer, config.size("shared_intermediate_size"));
    return has_experts ? shared + experts(x, layer, config) : shared;
  });
}

}  // namespace sedum
