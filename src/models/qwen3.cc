// Qwen3: a Llama-style decoder that normalises each query and key head before RoPE. In Qwen3-MoE,
// the MLPs are mixtures of experts.
#include <algorithm>

#include "models/families.h"
#include "nn/decoder.h"

namespace sedum {
namespace {

using Mlp = std::function<Value(Value x, const Scope& w, std::size_t layer)>;

void build(ModelBuilder& builder, const Config& config, const Mlp& mlp) {
  if (config.flag("use_sliding_window", false)) config.refuse("`use_sliding_window`");
  const DecoderShape shape = DecoderShape::read(config);

  decoder_stack(builder, config, shape, [&](Value x, Scope w, std::size_t index) {
    const Value normed = rms_norm(x, w / "input_layernorm", shape.norm);
    x = x + self_attention(normed, w / "self_attn", shape, kWithQkNorm);
    return x + mlp(rms_norm(x, w / "post_attention_layernorm", shape.norm), w / "mlp", index);
  });
}

}  // namespace

void build_qwen3(ModelBuilder& builder, const Config& given) {
  const Config config =
      given.with_defaults(R"({"head_dim": 128, "max_position_embeddings": 32768})");
  build(builder, config, [&](Value x, const Scope& w, std::size_t /*layer*/) {
    return gated_mlp(x, w, {config.size("intermediate_size")});
  });
}

void build_qwen3_moe(ModelBuilder& builder, const Config& given) {
  const Config config = given.with_defaults(R"({
    "num_key_value_heads": 4, "max_position_embeddings": 32768, "decoder_sparse_step": 1})");
  Experts experts{read_routing(config), config.size("moe_intermediate_size")};
  experts.routing.normalises = config.flag("norm_topk_prob", false);
  const std::vector<float> dense_layers = config.numbers("mlp_only_layers");
  const std::size_t period = config.size("decoder_sparse_step");

  build(builder, config, [&](Value x, const Scope& w, std::size_t layer) {
    if ((layer + 1) % period != 0 ||
        std::ranges::count(dense_layers, static_cast<float>(layer)) > 0)
      return gated_mlp(x, w, {config.size("intermediate_size")});
    return mixture_of_experts(x, linear(x, w / "gate", {experts.routing.experts}), w / "experts",
                              experts);
  });
}

}  // namespace sedum
