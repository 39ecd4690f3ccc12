#include "nn/decoder.h"

#include <cmath>

#include "nn/rope.h"

namespace sedum {
namespace {

constexpr std::size_t kMaxLayers = 1024;
constexpr std::size_t kMaxHeadDim = 4096;

}  // namespace

DecoderShape DecoderShape::read(const Config& config, std::optional<std::size_t> default_head_dim) {
  const std::size_t width = config.size("hidden_size");
  const std::size_t heads = config.size("num_attention_heads");
  const std::size_t head_dim = config.size(
      "head_dim", {.fallback = default_head_dim.value_or(width / heads), .most = kMaxHeadDim});
  if (const std::string activation = config.text("hidden_act", "silu"); activation != "silu") {
    config.refuse(formatted("the activation `{}`", activation));
  }
  return {.width = width,
          .heads = heads,
          .kv_heads = config.size("num_key_value_heads", {.fallback = heads}),
          .head_dim = head_dim,
          .mlp_width = config.size("intermediate_size"),
          .epsilon = config.number("rms_norm_eps", 1e-6F),
          .attention_bias = config.flag("attention_bias", false),
          .rotation = read_rope(config, std::min(head_dim, kMaxHeadDim))};
}

Heads DecoderShape::scaled_heads() const {
  return {.head_dim = head_dim, .scale = 1 / std::sqrt(static_cast<float>(head_dim))};
}

Value gated_mlp(Value x, Scope w, Linear hidden) {
  const Value gate = linear(x, w / "gate_proj", hidden);
  const Value up = linear(x, w / "up_proj", hidden);
  return linear(silu(gate) * up, w / "down_proj", {.outputs = x.columns, .bias = hidden.bias});
}

void decoder_stack(Builder& builder, const Config& config, const DecoderShape& shape,
                   const std::function<Value(Value x, Scope w)>& layer) {
  const std::size_t vocabulary_size = config.size("vocab_size");
  const std::size_t layers = config.size("num_hidden_layers", {.most = kMaxLayers});
  const Scope model{"model"};

  Value x = embed(builder, model / "embed_tokens", vocabulary_size, shape.width);
  for (std::size_t index = 0; index < layers; ++index) x = layer(x, model / "layers" / index);
  x = rms_norm(x, model / "norm", {.epsilon = shape.epsilon});
  const bool tied = config.flag("tie_word_embeddings", false);
  logits(x, tied ? model / "embed_tokens" : Scope{"lm_head"}, vocabulary_size);
}

}  // namespace sedum
