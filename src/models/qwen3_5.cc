// Qwen3.5: three layers in four are Gated DeltaNet, and the fourth is gated attention. In the large
// models, each MLP is a mixture of experts, beside one that every token uses.
#include "models/families.h"
#include "nn/decoder.h"

namespace sedum {
namespace {

constexpr std::string_view kDefaults = R"({
  "head_dim": 256, "max_position_embeddings": 32768, "partial_rotary_factor": 0.25,
  "full_attention_interval": 4, "linear_conv_kernel_dim": 4, "linear_num_key_heads": 16,
  "linear_key_head_dim": 128, "linear_num_value_heads": 32, "linear_value_head_dim": 128,
  "intermediate_size": 12288})";

// Each head's gate follows its query in one tensor.
Value gated_attention(Value x, Scope w, const DecoderShape& shape) {
  Linear half = shape.queries();
  half.part = {0, shape.head_dim, 2 * shape.head_dim};
  Value q = linear(x, w / "q_proj", half);
  half.part.offset = shape.head_dim;
  const Value gate = linear(x, w / "q_proj", half);
  Value k = linear(x, w / "k_proj", shape.keys());
  const Value v = linear(x, w / "v_proj", shape.keys());
  q = shape.with_rope(rms_norm(q, w / "q_norm", shape.per_head()));
  k = shape.with_rope(rms_norm(k, w / "k_norm", shape.per_head()));
  const Value y = causal_attention(q, k, v, w, shape.attention()).output;
  return linear(y * activate(gate, Activation::kSigmoid), w / "o_proj", shape.output());
}

Value delta_net(Value x, Scope w, const DeltaHeads& heads, std::size_t taps, float epsilon) {
  const Value packed =
      linear(x, w / "in_proj_qkv", {2 * heads.keys_width() + heads.values_width()});
  const Value gate = linear(x, w / "in_proj_z", {heads.values_width()});
  const Value decays = linear(x, w / "in_proj_a", {heads.value_heads});
  const Value strengths = linear(x, w / "in_proj_b", {heads.value_heads});
  Value y = causal_conv(packed, w / "conv1d", {.taps = taps, .activation = Activation::kSilu});
  y = delta_rule({y, decays, strengths}, w, heads);
  y = rms_norm(y, w / "norm", {.epsilon = epsilon, .group = heads.value_dim});
  return linear(y * activate(gate, Activation::kSilu), w / "out_proj", {x.columns});
}

// M-RoPE: the pairs take turns at following a token's place, its row and its column.
void interleave_axes(RopeTable& table, const Config& rope) {
  std::vector<float> sections = rope.numbers("mrope_section");
  if (sections.size() < 3) sections = {11, 11, 10};
  for (std::size_t pair = 0; pair < table.pairs(); ++pair) {
    const auto axis = static_cast<Axis>(pair % 3);
    table.axes.push_back(static_cast<float>(pair) < 3 * sections[axis] ? axis : kSequenceAxis);
  }
}

Value sparse_mlp(Value x, Scope w, const Config& config) {
  const Experts experts{read_routing(config), config.size("moe_intermediate_size")};
  const Value router_logits = linear(x, w / "gate", {experts.routing.experts});
  const Value gate = activate(linear(x, w / "shared_expert_gate", {1}), Activation::kSigmoid);
  const Value shared =
      gated_mlp(x, w / "shared_expert", {config.size("shared_expert_intermediate_size")});
  const Value routed = mixture_of_experts(x, router_logits, w / "experts", experts);
  return routed + shared * repeat_columns(gate, x.columns);
}

// Only its first layer is used, over and over, as other engines do.
void draft_head(ModelBuilder& builder, const Config& config, const DecoderShape& shape) {
  const Scope head{"mtp"};
  const Scope w = head / "layers" / 0;
  Value x = linear(begin_draft_head(builder, shape.width), head / "fc", {shape.width});
  const auto input_norm = [&](const char* name) {
    return ops::Norm{
        .group = shape.width,
        .epsilon = shape.norm.epsilon,
        .weight = builder.vector(head / name / "weight", shape.width, Origin::Change::kPlusOne)};
  };
  builder.task.draft_head = {.model_width = shape.width,
                             .embedding_norm = input_norm("pre_fc_norm_embedding"),
                             .hidden_norm = input_norm("pre_fc_norm_hidden")};
  x = x + gated_attention(rms_norm(x, w / "input_layernorm", shape.norm), w / "self_attn", shape);
  x = x + gated_mlp(rms_norm(x, w / "post_attention_layernorm", shape.norm), w / "mlp",
                    {.outputs = shape.mlp_width});
  x = rms_norm(x, head / "norm", shape.norm);
  builder.end_layer(x);
  end_decoder(builder, x, config);
}

}  // namespace

void build_qwen3_5(ModelBuilder& builder, const Config& given) {
  const Config config = given.with_defaults(kDefaults);
  DecoderShape shape = DecoderShape::read(config);
  shape.norm.plus_one = true;
  if (builder.task.vision) interleave_axes(shape.rope_table, rope_settings(config));
  const DeltaHeads heads{
      .key_heads = config.size("linear_num_key_heads"),
      .key_dim = config.size("linear_key_head_dim", {.most = kMaxHeadDim}),
      .value_heads = config.size("linear_num_value_heads"),
      .value_dim = config.size("linear_value_head_dim", {.most = kMaxHeadDim}),
      .interleaved = config.flag("linear_value_heads_interleaved", false)};  // From GGUF.
  const bool is_sparse = config.text("model_type") == "qwen3_5_moe_text";
  const std::size_t taps = config.size("linear_conv_kernel_dim");
  const std::size_t period = config.size("full_attention_interval");
  const std::vector<bool> attends =
      full_attention_layers(config, shape.layers, "linear_attention",
                            [&](std::size_t index) { return (index + 1) % period == 0; });

  decoder_stack(builder, config, shape, [&](Value x, Scope w, std::size_t index) {
    Value normed = rms_norm(x, w / "input_layernorm", shape.norm);
    x = x + (attends[index]
                 ? gated_attention(normed, w / "self_attn", shape)
                 : delta_net(normed, w / "linear_attn", heads, taps, shape.norm.epsilon));
    normed = rms_norm(x, w / "post_attention_layernorm", shape.norm);
    return x + (is_sparse ? sparse_mlp(normed, w / "mlp", config)
                          : gated_mlp(normed, w / "mlp", {.outputs = shape.mlp_width}));
  });
  // In a mixture, each draft token would read experts of its own, so drafting would not pay.
  if (config.flag(kHasDraftHeadKey, false) && !is_sparse &&
      config.size("mtp_num_hidden_layers", {.fallback = 1, .least = 0}) > 0 &&
      !config.flag("mtp_use_dedicated_embeddings", false)) {
    draft_head(builder, config, shape);
  }
}

}  // namespace sedum
