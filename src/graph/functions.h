// The functions that a family is written in, after PyTorch's. A Scope names the weights in the
// checkpoint, as "model.layers.0.mlp.up_proj" does those of one linear layer.
#pragma once

#include "graph/builder.h"

namespace sedum {

struct Linear {
  std::size_t outputs;
  bool bias = false;
  RowPart part;  // If the checkpoint fuses several layers into one tensor.
};

struct Norm {
  float epsilon;
  std::size_t group = 0;  // Zero means the whole row.
  bool plus_one = false;  // The checkpoint stores each factor less one.

  Norm over(std::size_t columns) const { return {epsilon, columns, plus_one}; }
};

struct Heads {
  std::size_t head_dim;
  float scale;
  std::size_t window = 0;
  float soft_cap = 0;
};

// The names of a gated MLP's layers.
struct MlpNames {
  const char* gate = "gate_proj";
  const char* up = "up_proj";
  const char* down = "down_proj";
};

struct Experts {
  Routing routing;
  std::size_t hidden_width;  // Of each.
  MlpNames names;
  Activation activation = Activation::kSilu;
};

// With its KV cache, which later layers may attend to as well.
struct Attended {
  Value output;
  std::size_t cache;
};

struct Convolution {
  std::size_t taps;
  bool bias = false;
  std::optional<Activation> activation;
};

struct DeltaInputs {
  Value packed;  // Queries, keys and values.
  Value decays;
  Value strengths;
};

Value embed(Builder& builder, Scope weights, std::size_t vocabulary_size, std::size_t width,
            std::optional<std::size_t> placeholder_token = {});
Value embed_positions(Builder& builder, Scope weights, std::size_t positions, std::size_t width,
                      std::size_t first = 0);
// `x`, but with an encoder's rows where placeholder tokens stand for them.
Value inject_rows(Value x);

Value rms_norm(Value x, Scope weights, Norm norm);
Value weightless_rms_norm(Value x, Norm norm);
Value layer_norm(Value x, Scope weights, float epsilon = 1e-5F);
Value linear(Value x, Scope weights, Linear shape);
Value rope(Value x, std::size_t head_dim, const RopeTable& table);
Value activate(Value x, Activation activation);
Value columns_of(Value x, std::size_t first, std::size_t count);
Value concatenate(const std::vector<Value>& parts);
// Each column is repeated, so that there are `width` in all.
Value repeat_columns(Value x, std::size_t width);
Value scaled_by(Value x, Scope number);
Value operator+(Value left, Value right);
Value operator*(Value left, Value right);
Value operator*(Value x, float scale);

// `weights` is the list of experts, and `score_bias` names a vector with a number for each.
Value mixture_of_experts(Value x, Value router_logits, Scope weights, Experts shape,
                         std::optional<Scope> score_bias = {});

// Appends the keys and values to a KV cache named by `place`, and attends to it.
Attended causal_attention(Value queries, Value keys, Value values, Scope place, Heads heads);
// Attends to a cache that an encoder, or an earlier layer, has filled.
Value cross_attention(Value queries, std::size_t cache, Heads heads);

Value causal_conv(Value x, Scope weights, Convolution shape);
// after * causal_conv(before * x)
Value gated_causal_conv(Value x, Value before, Value after, Scope weights, Convolution shape);
Value delta_rule(DeltaInputs inputs, Scope weights, DeltaHeads heads);

// Each of these ends a graph. A cap of zero means none.
void logits(Value x, Scope weights, Linear shape, float soft_cap = 0);
void output(Value x);

}  // namespace sedum
