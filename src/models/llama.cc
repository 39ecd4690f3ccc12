// Llama 1 to 3, and the models that share its layout, such as SmolLM2 and TinyLlama.
#include "models/families.h"
#include "nn/decoder.h"

namespace sedum {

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
