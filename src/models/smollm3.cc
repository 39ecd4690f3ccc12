// SmolLM3: a Llama in which every fourth layer has no RoPE.
#include "models/families.h"
#include "nn/decoder.h"

namespace sedum {

void build_smollm3(ModelBuilder& builder, const Config& given) {
  const Config config = given.with_defaults(R"({
    "num_key_value_heads": 4, "max_position_embeddings": 32768, "rope_theta": 2e6,
    "tie_word_embeddings": true, "no_rope_layer_interval": 4})");
  if (config.flag("use_sliding_window", false)) config.refuse("`use_sliding_window`");
  const DecoderShape with_rope = DecoderShape::read(config);
  const DecoderShape without_rope = DecoderShape::read_sizes(config);
  // Despite its name, the list has a 1 for each layer that does have RoPE.
  const std::vector<float> listed = config.numbers("no_rope_layers");
  builder.require(listed.empty() || listed.size() >= with_rope.layers,
                  "`no_rope_layers` leaves out some layers");
  const std::size_t period = config.size("no_rope_layer_interval", {.fallback = 4});

  decoder_stack(builder, config, with_rope, [&](Value x, Scope w, std::size_t index) {
    const bool has_rope = index < listed.size() ? listed[index] != 0 : (index + 1) % period != 0;
    return llama_layer(x, w, has_rope ? with_rope : without_rope, config.flag("mlp_bias", false));
  });
}

}  // namespace sedum
