#include "nn/shared_blocks.h"

namespace sedum {

Value gemma_layer(Value x, Scope w, const DecoderShape& shape, const AttentionNames& names) {
  Value y = rms_norm(x, w / "input_layernorm", shape.norm);
  y = self_attention(y, w / "self_attn", shape, names);
  x = x + rms_norm(y, w / "post_attention_layernorm", shape.norm);
  y = rms_norm(x, w / "pre_feedforward_layernorm", shape.norm);
  y = gated_mlp(y, w / "mlp", {.outputs = shape.mlp_width}, Activation::kGelu);
  return x + rms_norm(y, w / "post_feedforward_layernorm", shape.norm);
}

Value short_convolution(Value x, Scope w, Convolution shape) {
  const std::size_t width = x.columns;
  const auto third = [&](std::size_t index) {
    return linear(x, w / "in_proj", {width, shape.bias, {index * width, width, 3 * width}});
  };
  const Value before = third(0);
  const Value after = third(1);
  const Value y = gated_causal_conv(third(2), before, after, w / "conv", shape);
  return linear(y, w / "out_proj", {width, shape.bias});
}

}  // namespace sedum
