// Whisper: an encoder over 30 seconds of sound, and a decoder that attends to it.
#include "graph/encoder_functions.h"
#include "models/families.h"
#include "nn/encoder.h"

namespace sedum {
namespace {

constexpr Activation kGelu = Activation::kExactGelu;

struct Stack {
  std::size_t layers;
  std::size_t mlp_width;
  Heads heads;
};

Stack read_stack(const Config& config, const std::string& name, std::size_t width) {
  return {config.size(name + "_layers", {.most = kMaxEncoderLayers}),
          config.size(name + "_ffn_dim"),
          heads_across(width, config.size(name + "_attention_heads"))};
}

// Only keys have no bias.
Value project(Value x, Scope w, std::string_view name) {
  return linear(x, w / name, {.outputs = x.columns, .bias = name != "k_proj"});
}

Value with_self_attention(Value x, Scope layer, Heads heads, bool is_causal) {
  const Scope w = layer / "self_attn";
  const Value normed = layer_norm(x, layer / "self_attn_layer_norm");
  const Value q = project(normed, w, "q_proj");
  const Value k = project(normed, w, "k_proj");
  const Value v = project(normed, w, "v_proj");
  const Value mixed = is_causal ? causal_attention(q, k, v, w, heads).output
                                : bidirectional_attention(q, k, v, w, heads);
  return x + project(mixed, w, "out_proj");
}

Value with_mlp(Value x, Scope layer, std::size_t width) {
  const Value hidden =
      linear(layer_norm(x, layer / "final_layer_norm"), layer / "fc1", {width, true});
  return x + linear(activate(hidden, kGelu), layer / "fc2", {x.columns, true});
}

Value encode(ModelBuilder& builder, const Config& config, std::size_t width) {
  const Scope w{"model.encoder"};
  const Stack stack = read_stack(config, "encoder", width);
  const std::size_t rows =
      config.size("max_source_positions", {.fallback = 1500, .most = 3000, .least = 50});
  Value x = builder.begin_audio_encoder({.decoding = SpeechDecoding::kWhisper,
                                         .spectrum = Spectrum::kClamped,
                                         .bins = mel_bins(config),
                                         .frames_in_row = 2,
                                         .most_rows = rows,
                                         .is_padded = true});
  x = activate(linear(unfold(x, {.taps = 3}), w / "conv1", {width, true}), kGelu);
  x = activate(linear(unfold(x, {.taps = 3, .stride = 2}), w / "conv2", {width, true}), kGelu);
  x = x + embed_positions(builder, w / "embed_positions", rows, width);
  for (std::size_t index = 0; index < stack.layers; ++index) {
    x = with_self_attention(x, w / "layers" / index, stack.heads, /*is_causal=*/false);
    x = with_mlp(x, w / "layers" / index, stack.mlp_width);
  }
  return layer_norm(x, w / "layer_norm");
}

}  // namespace

void build_whisper(ModelBuilder& builder, const Config& config) {
  if (config.text("activation_function", "gelu") != "gelu") config.refuse("`activation_function`");
  const Scope w{"model.decoder"};
  const std::size_t width = config.size("d_model");
  const Stack stack = read_stack(config, "decoder", width);

  const Value encoded = encode(builder, config, width);
  std::vector<std::size_t> caches;
  for (std::size_t index = 0; index < stack.layers; ++index) {
    const Scope cross = w / "layers" / index / "encoder_attn";
    const Value keys = project(encoded, cross, "k_proj");
    caches.push_back(write_kv_cache(keys, project(encoded, cross, "v_proj"), cross, stack.heads));
  }

  const std::size_t vocabulary = config.size("vocab_size");
  const std::size_t context =
      config.size("max_target_positions", {.fallback = 448, .most = 4096, .least = 16});
  builder.begin_text_graph(stack.layers, context);
  Value x = embed(builder, w / "embed_tokens", vocabulary, width);
  x = x + embed_positions(builder, w / "embed_positions", context, width);
  for (std::size_t index = 0; index < stack.layers; ++index) {
    const Scope layer = w / "layers" / index;
    x = with_self_attention(x, layer, stack.heads, /*is_causal=*/true);
    const Scope cross = layer / "encoder_attn";
    const Value q = project(layer_norm(x, layer / "encoder_attn_layer_norm"), cross, "q_proj");
    x = x + project(cross_attention(q, caches[index], stack.heads), cross, "out_proj");
    x = with_mlp(x, layer, stack.mlp_width);
    builder.end_layer(q);  // Words are timed by where these queries look.
  }
  const bool tied = config.flag("tie_word_embeddings", true);
  if (tied) builder.ignore("proj_out.weight");
  logits(layer_norm(x, w / "layer_norm"), tied ? w / "embed_tokens" : Scope{"proj_out"},
         {vocabulary});
}

}  // namespace sedum
