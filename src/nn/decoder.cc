#include "nn/decoder.h"

#include <cmath>

#include "graph/encoder_functions.h"
#include "nn/pooling.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxLayers = 1024;
constexpr std::size_t kMaxExperts = 4096;
constexpr std::size_t kMaxChosenExperts = 64;

}  // namespace

DecoderShape DecoderShape::read_sizes(const Config& config) {
  if (!config.flag("is_causal", true)) config.refuse("attention that is not causal");
  const std::size_t width = config.size("hidden_size");
  const std::size_t heads = config.size("num_attention_heads");
  const std::size_t head_dim = config.size(
      "head_dim", {.fallback = std::min(width / heads, kMaxHeadDim), .most = kMaxHeadDim});
  return {.layers = config.size("num_hidden_layers", {.most = kMaxLayers}),
          .width = width,
          .heads = heads,
          .kv_heads = config.size("num_key_value_heads", {.fallback = heads}),
          .head_dim = head_dim,
          .mlp_width = config.size("intermediate_size"),
          .norm = {.epsilon = config.number("rms_norm_eps", 1e-6F)},
          .attention_bias = config.flag("attention_bias", false),
          .output_bias = config.flag("attention_bias", false),
          .scale = 1 / std::sqrt(static_cast<float>(head_dim))};
}

DecoderShape DecoderShape::read(const Config& config) {
  require_activation(config, "hidden_act", Activation::kSilu);
  DecoderShape shape = read_sizes(config);
  shape.rope_table = read_rope(config, rope_settings(config), shape.head_dim);
  return shape;
}

void require_activation(const Config& config, const std::string& key, Activation activation) {
  const std::string wanted = activation == Activation::kGelu ? "gelu_pytorch_tanh" : "silu";
  const std::string given = config.text(key, wanted);
  if (given != wanted) config.refuse(formatted("the activation `{}`", given));
}

std::vector<bool> full_attention_layers(const Config& config, std::size_t layers,
                                        std::string_view other,
                                        const std::function<bool(std::size_t index)>& is_full) {
  const std::vector<std::string> types = config.texts("layer_types");
  if (!types.empty() && types.size() != layers) {
    config.refuse(formatted("a list of {} `layer_types` for {} layers", types.size(), layers));
  }
  std::vector<bool> full(layers);
  for (std::size_t index = 0; index < layers; ++index) {
    full[index] = index < types.size() ? types[index] == "full_attention" : is_full(index);
    if (index < types.size() && !full[index] && types[index] != other) {
      config.refuse(formatted("the layer type `{}`", types[index]));
    }
  }
  return full;
}

Value gated_mlp(Value x, Scope w, Linear hidden, Activation activation, const MlpNames& names) {
  const Value gate = linear(x, w / names.gate, hidden);
  const Value up = linear(x, w / names.up, hidden);
  return linear(activate(gate, activation) * up, w / names.down,
                {.outputs = x.columns, .bias = hidden.bias});
}

Routing read_routing(const Config& config) {
  const char* count = config.has("num_local_experts") ? "num_local_experts" : "num_experts";
  return {.experts = config.size(count, {.most = kMaxExperts}),
          .chosen = config.size("num_experts_per_tok", {.most = kMaxChosenExperts})};
}

Value attend(Value x, Scope w, const DecoderShape& shape, const AttentionNames& names) {
  Value q = linear(x, w / "q_proj", shape.queries());
  Value k = linear(x, w / "k_proj", shape.keys());
  const Value v = linear(x, w / "v_proj", shape.keys());
  if (names.query_norm != nullptr) q = rms_norm(q, w / names.query_norm, shape.per_head());
  q = shape.query_rope_table ? rope(q, shape.head_dim, *shape.query_rope_table)
                             : shape.with_rope(q);
  if (names.key_norm != nullptr) k = rms_norm(k, w / names.key_norm, shape.per_head());
  k = shape.with_rope(k);
  if (!shape.is_causal) return bidirectional_attention(q, k, v, w, shape.attention());
  return causal_attention(q, k, v, w, shape.attention()).output;
}

Value self_attention(Value x, Scope w, const DecoderShape& shape, const AttentionNames& names) {
  return linear(attend(x, w, shape, names), w / names.output, shape.output());
}

Value embed_tokens(ModelBuilder& builder, const Config& config, const DecoderShape& shape,
                   float scale) {
  const std::size_t positions = config.size("max_position_embeddings", {.fallback = 2048});
  builder.begin_text_graph(shape.layers, longest_text(config, positions));
  Value x = embed(builder, {"model.embed_tokens"}, config.size("vocab_size"), shape.width);
  if (scale != 1) x = x * scale;
  return builder.task.vision ? inject_rows(x) : x;
}

void end_decoder(ModelBuilder& builder, Value x, const Config& config) {
  const bool embeds = builder.task.embedding.has_value();
  const bool tied = config.flag("tie_word_embeddings", false);
  if (tied || embeds) builder.ignore("lm_head.weight");
  if (embeds) return end_text_encoder(builder, x, config);
  logits(x, {tied ? "model.embed_tokens" : "lm_head"}, {config.size("vocab_size")},
         config.number("final_logit_softcapping", 0));
}

Value llama_layer(Value x, Scope w, const DecoderShape& shape, bool mlp_bias) {
  x = x + self_attention(rms_norm(x, w / "input_layernorm", shape.norm), w / "self_attn", shape);
  return x + gated_mlp(rms_norm(x, w / "post_attention_layernorm", shape.norm), w / "mlp",
                       {.outputs = shape.mlp_width, .bias = mlp_bias});
}

void decoder_stack(ModelBuilder& builder, const Config& config, const DecoderShape& shape,
                   const std::function<Value(Value x, Scope w, std::size_t index)>& layer) {
  Value x = embed_tokens(builder, config, shape);
  for (std::size_t index = 0; index < shape.layers; ++index) {
    x = layer(x, layer_scope(index), index);
    builder.end_layer(x);
  }
  end_decoder(builder, rms_norm(x, {"model.norm"}, shape.norm), config);
}

}  // namespace sedum
