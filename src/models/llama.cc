// Llama 1 to 3, and the models that share its layout, such as SmolLM2 and TinyLlama.
#include "models/families.h"
#include "nn/decoder.h"

namespace sedum {

void build_llama(ModelBuilder& builder, const Config& config) {
  const DecoderShape shape = DecoderShape::read(config);
  decoder_stack(builder, config, shape, [&](Value x, Scope w, std::size_t /*index*/) {
    return llama_layer(x, w, shape, config.flag("mlp_bias", false));
  });
}

}  // namespace sedum
