// Qwen3: a Llama-style decoder that normalises each query and key head before RoPE.
#include "models/families.h"
#include "nn/decoder.h"

namespace sedum {

void build_qwen3(ModelBuilder& builder, const Config& given) {
  const Config config =
      given.with_defaults(R"({"head_dim": 128, "max_position_embeddings": 32768})");
  if (config.flag("use_sliding_window", false)) config.refuse("`use_sliding_window`");
  const DecoderShape shape = DecoderShape::read(config);
  const Linear hidden{.outputs = shape.mlp_width};

  decoder_stack(builder, config, shape, [&](Value x, Scope w, std::size_t /*index*/) {
    const Value normed = rms_norm(x, w / "input_layernorm", shape.norm);
    x = x + self_attention(normed, w / "self_attn", shape, kWithQkNorm);
    return x +
           gated_mlp(rms_norm(x, w / "post_attention_layernorm", shape.norm), w / "mlp", hidden);
  });
}

}  // namespace sedum
