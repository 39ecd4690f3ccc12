// Qwen2 and Qwen2.5: Llama, with biases on the queries, keys and values but not on the output.
#include "models/families.h"
#include "nn/decoder.h"

namespace sedum {

void build_qwen2(ModelBuilder& builder, const Config& given) {
  const Config config = given.with_defaults(R"({"max_position_embeddings": 32768})");
  if (config.flag("use_sliding_window", false)) config.refuse("`use_sliding_window`");
  DecoderShape shape = DecoderShape::read(config);
  shape.attention_bias = true;
  shape.output_bias = false;
  decoder_stack(builder, config, shape,
                [&](Value x, Scope w, std::size_t /*index*/) { return llama_layer(x, w, shape); });
}

}  // namespace sedum
