// Qwen3: a Llama-style decoder that normalises each query and key head before rotating it.
#include "models/families.h"
#include "nn/decoder.h"

namespace sedum {
namespace {

Value self_attention(Value x, Scope w, const DecoderShape& shape) {
  const Norm per_head{.epsilon = shape.epsilon, .group = shape.head_dim};

  Value q = linear(x, w / "q_proj", shape.queries());
  Value k = linear(x, w / "k_proj", shape.keys());
  const Value v = linear(x, w / "v_proj", shape.keys());
  q = rope(rms_norm(q, w / "q_norm", per_head), shape.rotation);
  k = rope(rms_norm(k, w / "k_norm", per_head), shape.rotation);
  return linear(causal_attention(q, k, v, w, shape.scaled_heads()), w / "o_proj", shape.output());
}

}  // namespace

void build_qwen3(Builder& builder, const Config& config) {
  if (config.flag("use_sliding_window", false)) config.refuse("`use_sliding_window`");
  const DecoderShape shape = DecoderShape::read(config, /*default_head_dim=*/128);
  const Norm norm{.epsilon = shape.epsilon};
  const Linear hidden{.outputs = shape.mlp_width};

  decoder_stack(builder, config, shape, [&](Value x, Scope w) {
    x = x + self_attention(rms_norm(x, w / "input_layernorm", norm), w / "self_attn", shape);
    return x + gated_mlp(rms_norm(x, w / "post_attention_layernorm", norm), w / "mlp", hidden);
  });
}

}  // namespace sedum
