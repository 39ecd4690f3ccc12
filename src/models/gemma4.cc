// Gemma 4, dense. Beyond Gemma 3, its global layers have wider heads, its last layers reuse earlier
// keys and values, and a second table gives each layer an input of its own.
#include <cmath>

#include "models/families.h"
#include "nn/decoder.h"

namespace sedum {
namespace {

constexpr std::string_view kDefaults = R"({
  "vocab_size": 262144, "hidden_size": 2304, "intermediate_size": 9216, "num_hidden_layers": 30,
  "num_attention_heads": 8, "num_key_value_heads": 4, "head_dim": 256, "global_head_dim": 512,
  "max_position_embeddings": 131072, "tie_word_embeddings": true, "sliding_window": 512,
  "vocab_size_per_layer_input": 262144, "hidden_size_per_layer_input": 256,
  "rope_parameters": {"full_attention":
    {"rope_type": "proportional", "partial_rotary_factor": 0.25, "rope_theta": 1e6}}})";

// Sliding layers, or global ones.
struct Kind {
  DecoderShape shape;
  bool values_are_keys = false;
  std::optional<std::size_t> latest_cache;
};

Kind sliding_kind(const Config& config, DecoderShape shape) {
  shape.window = config.size("sliding_window");
  const Config settings = config.child("rope_parameters").child("sliding_attention");
  shape.rope_table = read_rope(config, settings, shape.head_dim);
  return {shape};
}

// Newer checkpoints give the sizes of global layers as overrides, by the layer's number.
Kind global_kind(const Config& config, DecoderShape shape) {
  const bool values_are_keys = config.flag("attention_k_eq_v", false);
  const Config overrides = config.child("per_layer_config");
  const Config::Size head_dim{.fallback = shape.head_dim, .most = kMaxHeadDim};
  if (config.has("per_layer_config")) {
    for (const std::string& layer : overrides.keys()) {
      shape.head_dim = overrides.child(layer).size("head_dim", head_dim);
      shape.kv_heads = overrides.child(layer).size("num_key_value_heads", {shape.kv_heads});
    }
  } else {
    shape.head_dim = config.size("global_head_dim", head_dim);
    if (values_are_keys)
      shape.kv_heads = config.size("num_global_key_value_heads", {shape.kv_heads});
  }
  const Config settings = config.child("rope_parameters").child("full_attention");
  shape.rope_table = read_rope(config, settings, shape.head_dim);
  return {shape, values_are_keys};
}

Value self_attention(Value x, Scope w, Kind& kind, bool shares) {
  const DecoderShape& shape = kind.shape;
  Value q = linear(x, w / "q_proj", shape.queries());
  q = shape.with_rope(rms_norm(q, w / "q_norm", shape.per_head()));
  if (shares && kind.latest_cache) {
    for (const char* unused : {"k_proj", "v_proj", "k_norm"}) {
      x.builder->ignore((w / unused / "weight").path);
    }
    return linear(cross_attention(q, *kind.latest_cache, shape.attention()), w / "o_proj",
                  shape.output());
  }
  x.builder->require(!shares, formatted("`{}` has no earlier layer to share keys with", w.path));
  Value k = linear(x, w / "k_proj", shape.keys());
  Value v = kind.values_are_keys ? k : linear(x, w / "v_proj", shape.keys());
  k = shape.with_rope(rms_norm(k, w / "k_norm", shape.per_head()));
  v = weightless_rms_norm(v, shape.per_head());
  const Attended attended = causal_attention(q, k, v, w, shape.attention());
  kind.latest_cache = attended.cache;
  return linear(attended.output, w / "o_proj", shape.output());
}

// What the model and its assistant have in common.
struct Layers {
  explicit Layers(const Config& config) : shape(DecoderShape::read_sizes(config)) {
    require_activation(config, "hidden_activation", Activation::kGelu);
    if (config.flag("enable_moe_block", false)) config.refuse("Gemma 4's mixture of experts");
    shape.scale = 1;
    sliding = sliding_kind(config, shape);
    global = global_kind(config, shape);
    is_global = full_attention_layers(config, shape.layers, "sliding_attention",
                                      [](std::size_t index) { return index % 6 == 5; });
    is_global.back() = true;
  }

  Value attention_and_mlp(Value x, std::size_t index, bool shares, std::size_t mlp_width) {
    const Scope w = layer_scope(index);
    Value y = rms_norm(x, w / "input_layernorm", shape.norm);
    y = self_attention(y, w / "self_attn", is_global[index] ? global : sliding, shares);
    x = x + rms_norm(y, w / "post_attention_layernorm", shape.norm);
    y = rms_norm(x, w / "pre_feedforward_layernorm", shape.norm);
    y = gated_mlp(y, w / "mlp", {mlp_width}, Activation::kGelu);
    return x + rms_norm(y, w / "post_feedforward_layernorm", shape.norm);
  }

  DecoderShape shape;
  Kind sliding;
  Kind global;
  std::vector<bool> is_global;
};

// Every layer's own input of `size` columns, side by side.
Value layer_inputs(Value x, const Config& config, const DecoderShape& shape, std::size_t size) {
  const std::size_t rows = config.size("vocab_size_per_layer_input");
  x.builder->require(rows >= config.size("vocab_size"), "the per-layer table lacks some tokens");
  Value mixed = linear(x, {"model.per_layer_model_projection"}, {.outputs = shape.layers * size});
  mixed = mixed * (1 / std::sqrt(static_cast<float>(shape.width)));
  mixed = rms_norm(mixed, {"model.per_layer_projection_norm"}, shape.norm.over(size));
  const Value own = embed(*x.builder, {"model.embed_tokens_per_layer"}, rows, mixed.columns,
                          config.size("pad_token_id", {.fallback = 0, .least = 0}));
  return (mixed + own * std::sqrt(static_cast<float>(size))) * std::sqrt(0.5F);
}

}  // namespace

void build_gemma4(ModelBuilder& builder, const Config& given) {
  const Config config = given.with_defaults(kDefaults);
  if (config.text("use_bidirectional_attention", "") == "all") {
    config.refuse("`use_bidirectional_attention`");
  }

  Layers layers(config);
  const DecoderShape& shape = layers.shape;
  const std::size_t sharers = config.size("num_kv_shared_layers", {.fallback = 0, .least = 0});
  const std::size_t sharer_mlp =
      shape.mlp_width * (config.flag("use_double_wide_mlp", false) ? 2 : 1);
  const std::size_t own = config.size("hidden_size_per_layer_input", {.fallback = 0, .least = 0});

  Value x = embed_tokens(builder, config, shape, std::sqrt(static_cast<float>(shape.width)));
  const Value inputs = own > 0 ? layer_inputs(x, config, shape, own) : x;
  for (std::size_t index = 0; index < shape.layers; ++index) {
    const Scope w = layer_scope(index);
    const bool shares = index + sharers >= shape.layers;
    x = layers.attention_and_mlp(x, index, shares, shares ? sharer_mlp : shape.mlp_width);
    if (own > 0) {
      Value y = activate(linear(x, w / "per_layer_input_gate", {own}), Activation::kGelu);
      y = linear(y * columns_of(inputs, index * own, own), w / "per_layer_projection",
                 {shape.width});
      x = x + rms_norm(y, w / "post_per_layer_input_norm", shape.norm);
    }
    x = scaled_by(x, w / "layer_scalar");
    builder.end_layer(x);
  }
  end_decoder(builder, rms_norm(x, {"model.norm"}, shape.norm), config);
}

// Its checkpoint may also cluster the vocabulary, so as to score only some tokens. All are scored
// here, which is slower but needs no further operation.
void build_gemma4_assistant(ModelBuilder& builder, const Config& given) {
  const Config config = given.with_defaults(kDefaults);
  Layers layers(config);
  const DecoderShape& shape = layers.shape;
  const std::size_t model_width = config.size("backbone_hidden_size", {.fallback = 1536});
  builder.task.draft_head = {.model_width = model_width,
                             .embedding_scale = std::sqrt(static_cast<float>(model_width))};
  builder.task.layers = shape.layers;
  builder.set_context_length(config.size("max_position_embeddings"));
  builder.ignore("masked_embedding.");
  builder.ignore("model.embed_tokens.weight");  // Unless it is the output head too.

  Value x = linear(begin_draft_head(builder, model_width), {"pre_projection"}, {shape.width});
  for (Kind* kind : {&layers.sliding, &layers.global}) {
    const DecoderShape& own = kind->shape;
    builder.require(divides(own.kv_heads, own.heads),
                    "the number of key heads must divide that of query heads");
    kind->latest_cache = builder.kv_cache({.name = own.window > 0 ? "sliding" : "global",
                                           .heads = own.kv_heads,
                                           .head_dim = own.head_dim,
                                           .window = own.window});
  }
  for (std::size_t index = 0; index < shape.layers; ++index) {
    x = layers.attention_and_mlp(x, index, /*shares=*/true, shape.mlp_width);
    x = scaled_by(x, layer_scope(index) / "layer_scalar");
  }
  x = rms_norm(x, {"model.norm"}, shape.norm);
  builder.end_layer(linear(x, {"post_projection"}, {model_width}));
  end_decoder(builder, x, config);
}

}  // namespace sedum
