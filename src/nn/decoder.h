// What Llama-style decoders share: their sizes, their MLP, and the stack around their layers.
#pragma once

#include <functional>

#include "graph/builder.h"
#include "nn/config.h"

namespace sedum {

struct DecoderShape {
  std::size_t width;
  std::size_t heads;
  std::size_t kv_heads;
  std::size_t head_dim;
  std::size_t mlp_width;
  float epsilon;
  bool attention_bias;
  RopeTable rotation;

  // With no default of its own, a head is an equal share of the width.
  static DecoderShape read(const Config& config, std::optional<std::size_t> default_head_dim = {});

  Linear queries() const { return {heads * head_dim, attention_bias}; }
  Linear keys() const { return {kv_heads * head_dim, attention_bias}; }
  Linear output() const { return {width, attention_bias}; }
  Heads scaled_heads() const;
};

// down(silu(gate(x)) * up(x)), back to the width of x.
Value gated_mlp(Value x, Scope w, Linear hidden);

// Embeds the tokens, runs `layer` for each layer, normalises, and gives the logits.
void decoder_stack(Builder& builder, const Config& config, const DecoderShape& shape,
                   const std::function<Value(Value x, Scope w)>& layer);

}  // namespace sedum
