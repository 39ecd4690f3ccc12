// The functions that only an encoder can call, since it has all of its rows at once.
#pragma once

#include "graph/functions.h"

namespace sedum {

// The rows of floats that the graph takes.
Value float_input(Builder& builder);

// ---- Positions ----

// In radians for each row of distance. Each has a sine and then a cosine among `width` columns.
std::vector<float> distance_frequencies(std::size_t width);
// Sinusoids of each distance between rows, so it has two rows for each of the step's.
Value relative_positions(Builder& builder, std::size_t width);
// Adds each cell's row of a table that was learned on a square grid with this side. Unless every
// step has just that grid, the table is resized.
Value plus_grid_positions(Value x, Scope weights, std::size_t side);

// The same from a table that is too large to keep in memory, and so is gathered from.
Value plus_gathered_positions(Value x, Scope table, std::size_t side,
                              ops::GridPositionEmbedding::Kind kind);
// RoPE by a cell's row and column: half of the pairs go to `first`, and half to the other axis.
RopeTable axial_rope(std::size_t head_dim, float theta, Axis first);

// ---- Arithmetic with weights that checkpoints store in odd shapes ----

Value batch_norm(Value x, Scope weights);
// Gemma 4's layers may clamp their input and their output to bounds that they were trained with.
Value clipped_linear(Value x, Scope weights, std::size_t outputs, bool is_clipped);
// Adds a vector that the checkpoint has as a row for each head.
Value plus_heads(Value x, Scope name);
// Adds the first row of a table that has `rows`.
Value plus_first_row(Value x, Scope weights, std::size_t rows);
// x times a matrix that the checkpoint has as inputs x outputs.
Value times_matrix(Value x, Scope name, std::size_t outputs);

// ---- Convolutions over rows ----

struct Window {
  std::size_t taps;  // An odd number.
  std::size_t stride = 1;
};

// A linear layer on the result is a convolution.
Value unfold(Value x, Window window);
// A stream's is causal, and also sees the rows of earlier steps.
enum class Reach { kBothWays, kCausal, kStream };
Value depthwise_conv(Value x, Scope weights, Convolution shape, Reach reach = Reach::kBothWays);
// From the input's rows to the step's. `layers` names the first convolution, and then the depthwise
// and pointwise ones of each later stage. Its reach is both ways, or a stream's.
Value subsample(Value x, const std::vector<Scope>& layers, std::size_t channels, Reach reach);

// ---- Attention ----

// What scores may gain by how far their key is from their query.
struct PositionBias {
  std::optional<ops::RelativeTerms> relative;
  std::optional<Scope> bucket_table;  // As in T5 and MPNet.
};

// Each row sees all the rows of its own sequence or grid, or those within a window either way.
Value bidirectional_attention(Value queries, Value keys, Value values, Scope place, Heads heads,
                              const PositionBias& bias = {});
struct ChunkInputs {
  Value queries;
  Value distance_queries;
  Value keys;
  Value values;
};
// A stream's. `distance_layer` makes keys of relative positions, and the window is the history.
Value chunk_attention(ChunkInputs inputs, Scope distance_layer, Heads heads,
                      std::size_t longest_chunk);
// Gives the KV cache, for a decoder's cross-attention.
std::size_t write_kv_cache(Value keys, Value values, Scope place, Heads heads);

// ---- Pooling ----

// From a row for each cell of the grid to one for each square with this side.
Value concatenate_squares(Value x, std::size_t side);
Value average_squares(Value x, std::size_t side);
// From a row for each token to one for each sequence.
Value pool_sequences(Value x, Pooling pooling);

}  // namespace sedum
