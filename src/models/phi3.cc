// Phi-3, Phi-3.5 and Phi-4-mini: Llama, with the layers on one input fused into one tensor.
#include "models/families.h"
#include "nn/decoder.h"

namespace sedum {
namespace {

constexpr std::string_view kDefaults = R"({"max_position_embeddings": 4096, "rms_norm_eps": 1e-5})";

Value fused_attention(Value x, Scope w, const DecoderShape& shape) {
  const std::size_t queries = shape.queries().outputs;
  const std::size_t keys = shape.keys().outputs;
  const auto part = [&](std::size_t offset, std::size_t size) {
    return linear(x, w / "qkv_proj", {.outputs = size, .part = {offset, size, queries + 2 * keys}});
  };
  const Value q = shape.with_rope(part(0, queries));
  const Value k = shape.with_rope(part(queries, keys));
  const Value v = part(queries + keys, keys);
  return linear(causal_attention(q, k, v, w, shape.attention()).output, w / "o_proj",
                {.outputs = shape.width});
}

Value mlp(Value x, Scope w, std::size_t hidden) {
  const auto half = [&](std::size_t offset) {
    return linear(x, w / "gate_up_proj", {.outputs = hidden, .part = {offset, hidden, 2 * hidden}});
  };
  const Value gate = half(0);
  const Value up = half(hidden);
  return linear(activate(gate, Activation::kSilu) * up, w / "down_proj", {.outputs = x.columns});
}

}  // namespace

void build_phi3(ModelBuilder& builder, const Config& given) {
  const Config config = given.with_defaults(kDefaults);
  DecoderShape shape = DecoderShape::read(config);
  shape.window = config.size("sliding_window", {.fallback = 0});

  decoder_stack(builder, config, shape, [&](Value x, Scope w, std::size_t /*index*/) {
    x = x + fused_attention(rms_norm(x, w / "input_layernorm", shape.norm), w / "self_attn", shape);
    const Value normed = rms_norm(x, w / "post_attention_layernorm", shape.norm);
    return x + mlp(normed, w / "mlp", shape.mlp_width);
  });
}

}  // namespace sedum
