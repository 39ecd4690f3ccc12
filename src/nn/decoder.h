// What decoders share: their sizes, RoPE, their MLP, and what comes before and after their layers.
#pragma once

#include <functional>

#include "graph/functions.h"
#include "nn/config.h"
#include "nn/model_spec.h"

namespace sedum {

inline constexpr std::size_t kMaxHeadDim = 4096;

struct DecoderShape {
  std::size_t layers;
  std::size_t width;
  std::size_t heads;
  std::size_t kv_heads;
  std::size_t head_dim;
  std::size_t mlp_width;
  Norm norm;
  bool attention_bias;  // Of the queries, keys and values,
  bool output_bias;     // and of the layer after them.
  std::size_t window = 0;
  float scale;
  float soft_cap = 0;  // Of attention's scores.
  bool is_causal = true;
  RopeTable rope_table;                       // An empty one means no RoPE.
  std::optional<RopeTable> query_rope_table;  // If it differs from that of the keys.

  // Leaves RoPE to the caller, for families that have more than one.
  static DecoderShape read_sizes(const Config& config);
  static DecoderShape read(const Config& config);

  Linear queries() const { return {heads * head_dim, attention_bias}; }
  Linear keys() const { return {kv_heads * head_dim, attention_bias}; }
  Linear output() const { return {width, output_bias}; }
  Norm per_head() const { return norm.over(head_dim); }
  Heads attention() const { return {head_dim, scale, window, soft_cap}; }
  Value with_rope(Value x) const {
    return rope_table.pairs() == 0 ? x : rope(x, head_dim, rope_table);
  }
};

// The `rope_parameters` of newer checkpoints, or the `rope_scaling` of older ones.
Config rope_settings(const Config& config);

// What `settings` leaves out is looked for in `config`, where the base is under `theta_key`.
RopeTable read_rope(const Config& config, const Config& settings, std::size_t head_dim,
                    const std::string& theta_key = "rope_theta");

// Refuses a checkpoint whose `key` names another activation.
void require_activation(const Config& config, const std::string& key, Activation activation);

// For each layer, whether `layer_types` makes it one of full attention, and not of the `other`
// type. Without that list, is_full(index) says.
std::vector<bool> full_attention_layers(const Config& config, std::size_t layers,
                                        std::string_view other,
                                        const std::function<bool(std::size_t index)>& is_full);

// down(activation(gate(x)) * up(x)), back to the width of x.
Value gated_mlp(Value x, Scope w, Linear hidden, Activation activation = Activation::kSilu,
                const MlpNames& names = {});

// The number of experts and how many a token uses, under any of the names that configs give them.
Routing read_routing(const Config& config);

// The names of an attention's weights, where families differ in them.
struct AttentionNames {
  const char* query_norm = nullptr;  // With these, each head is normalised before RoPE.
  const char* key_norm = nullptr;
  const char* output = "o_proj";
};
inline constexpr AttentionNames kWithQkNorm{.query_norm = "q_norm", .key_norm = "k_norm"};

// Projects queries, keys and values, applies RoPE, and attends.
Value attend(Value x, Scope w, const DecoderShape& shape, const AttentionNames& names = {});
// The same, and then projects the result.
Value self_attention(Value x, Scope w, const DecoderShape& shape, const AttentionNames& names = {});

inline Scope layer_scope(std::size_t index) { return Scope{"model"} / "layers" / index; }
// Begins the graph. The rows of a vision tower are not scaled.
Value embed_tokens(ModelBuilder& builder, const Config& config, const DecoderShape& shape,
                   float scale = 1);
// `x` has had its last norm. An embedding model pools it instead.
void end_decoder(ModelBuilder& builder, Value x, const Config& config);

// A layer of Llama's: attention and then an MLP, each after a norm and with a residual sum.
Value llama_layer(Value x, Scope w, const DecoderShape& shape, bool mlp_bias = false);

// Embeds the tokens, runs `layer` for each layer, normalises, and gives the logits.
void decoder_stack(ModelBuilder& builder, const Config& config, const DecoderShape& shape,
                   const std::function<Value(Value x, Scope w, std::size_t index)>& layer);

}  // namespace sedum
