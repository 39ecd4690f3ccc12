// Llama 1 to 3, and the models that share its layout, such as SmolLM2 and TinyLlama.
#include "models/families.h"
#include "nn/decoder.h"

namespace sedum {
namespace {

Value self_attention(Value x, Scope w, const DecoderShape& shape) {
  const Value q = shape.with_rope(linear(x, w / "q_proj", shape.queries()));
  const Value k = shape.with_rope(linear(x, w / "k_proj", shape.keys()));
  const Value v = linear(x, w / "v_proj", shape.keys());
  return linear(causal_attention(q, k, v, w, shape.attention()).output, w / "o_proj",
                shape.output());
}

}  // namespace

void build_llama(ModelBuilder& builder, const Config& config) {
  const DecoderShape shape = DecoderShape::read(config);
  const Linear hidden{.outputs = shape.mlp_width, .bias = config.flag("mlp_bias", false)};

  decoder_stack(builder, config, shape, [&](Value x, Scope w, std::size_t /*index*/) {
    x = x + self_attention(rms_norm(x, w / "input_layernorm", shape.norm), w / "self_attn", shape);
    return x +
           gated_mlp(rms_norm(x, w / "post_attention_layernorm", shape.norm), w / "mlp", hidden);
  });
}

}  // namespace sedum
