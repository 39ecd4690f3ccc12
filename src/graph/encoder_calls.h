// The calls that only an encoder's code can make, since each row sees those that follow it.
#pragma once

#include "graph/builder.h"

namespace sedum {

// Starts the encoder. Its value has a row for each frame.
Value frames(Builder& builder, const AudioConfig& audio);
// Its value has two rows for each of the encoder's.
Value offsets(Builder& builder, std::size_t width);

struct Window {
  std::size_t taps;  // An odd number.
  std::size_t stride = 1;
};

// A linear layer on the result is a convolution over time.
Value unfold(Value x, Window window);
Value filter(Value x, Scope weights, Convolution shape);
// From frames to rows. `layers` is a torch Sequential, with a ReLU after each stage.
Value subsample(Value x, Scope layers, std::size_t channels);
Value batch_norm(Value x, Scope weights);
// Adds a vector that the checkpoint has as a row for each head.
Value plus_heads(Value x, Scope name);

// Terms of a score that depend on how far the key is from the query.
struct Distances {
  Value queries;
  Value keys;  // Made from offsets().
};

Value whole_attention(Value queries, Value keys, Value values, Scope place, Heads heads,
                      std::optional<Distances> distances = {});
// Gives the cache, which a decoder can then attend to.
std::size_t remember(Value keys, Value values, Scope place, Heads heads);
Value cross_attention(Value queries, std::size_t cache, Heads heads);

}  // namespace sedum
