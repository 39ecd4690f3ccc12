// The calls of encoders that keep no state: vision towers and embedding models.
#pragma once

#include "graph/builder.h"

namespace sedum {

// Starts a tower. Its value has a row for each patch of a tile.
Value patches(Builder& builder, const VisionConfig& vision);
// Adds each patch's row of a table that was learned on a square grid with this side. The table is
// resized if tiles have other grids.
Value plus_grid_positions(Value x, Scope weights, std::size_t side);
// From a row for each patch to one for each square of them: their rows side by side, or their mean.
Value merge_patches(Value x);
Value average_patches(Value x);

// Adds the first row of a table that has `rows`.
Value plus_first_row(Value x, Scope weights, std::size_t rows);
// From a row for each token to one for each text.
Value pool_texts(Value x);

// Each row sees all the rows of its own text or tile. With a `table`, each score gains that table's
// entry for the head and for the bucket of its distance.
struct DistanceTable {
  Scope weights;
  std::size_t buckets;
};
Value passing_attention(Value queries, Value keys, Value values, Scope place, Heads heads,
                        const std::optional<DistanceTable>& table = {});

// x times a matrix that the checkpoint has as inputs x outputs.
Value times_matrix(Value x, Scope name, std::size_t outputs);
// Ends the encoder, with these rows as its result.
void give_features(Value x);
// In the decoder: `x`, but with the tower's rows where the tokens stand for them.
Value with_features(Value x);

}  // namespace sedum
